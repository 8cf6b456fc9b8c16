#!/bin/sh
# Prints each task's mean and worst score over ten seeds, as rows of a Markdown table.
# Usage: score.sh CONATUS POLICY TASK...
set -eu
conatus=$1 policy=$2
shift 2
for task; do
    for seed in $(seq "${FIRST_SEED:-1}" $((${FIRST_SEED:-1} + 9))); do
        "$conatus" run "$(dirname "$0")/$task.asl" --seed "$seed" --policy "$policy"
    done | awk -v task="$task" '/RESULT/ { sum += $4; runs++; if ($4 > worst) worst = $4 }
        END { if (runs != 10) exit 1; printf "| %s | %.1f | %d |\n", task, sum / runs, worst }'
done
