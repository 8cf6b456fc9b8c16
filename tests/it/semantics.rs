//! Each program in `tests/semantics` prints the lines in the `.expected` file beside it.

use std::fs;

use crate::support::{conatus, project, run};

#[test]
fn programs_print_their_expected_lines() {
    let files =
        fs::read_dir(project("tests/semantics")).unwrap().map(|entry| entry.unwrap().path());
    let programs: Vec<_> =
        files.filter(|path| path.extension().is_some_and(|it| it == "asl")).collect();
    assert!(programs.len() > 20);
    let mut wrong = Vec::new();
    for program in programs {
        let ended = run(conatus().args(["run", "--seed", "1"]).arg(&program));
        let prefix = format!("[{}] ", program.file_stem().unwrap().display());
        let expected = fs::read_to_string(program.with_extension("expected")).unwrap();
        if ended.status != Some(0)
            || !ended.stdout.replace(&prefix, "").lines().eq(expected.lines())
        {
            wrong.push(format!(
                "{}:\n{}{}expected:\n{expected}",
                program.display(),
                ended.stdout,
                ended.stderr
            ));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
