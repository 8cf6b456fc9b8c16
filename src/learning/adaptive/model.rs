//! The published view of what has been learnt, which prices options.

use std::sync::{Arc, OnceLock};

use rand::RngExt;
use smallvec::SmallVec;

use super::Adaptive;
use super::catalog::{Catalog, Lenders, plan_code};
use super::code::{Code, Row, scramble};
use super::ledger::{Ledger, Scope};
use super::settings::AdaptiveSettings;
use super::suspect::Suspect;
use super::table::Table;
use super::wording::Names;
use crate::learning::{Candidate, Estimate, Guide, Model, Random, Situation};

/// A hazard below this is left out of a model, and a change below it is not published at once.
pub const NOTICEABLE: f32 = 3e-4;
/// The most that suspects add to an option's cost. Hopeless options then tie, and take turns.
const MAX_SUSPICION: f64 = 2.0;
/// The table and the suspects may have learnt from the same failures, so the lesser counts little.
const OVERLAP: f64 = 0.1;
/// What a lot may add to a cost: always, for each unit of risk, and for each unit of a cost that is
/// all risk. Varied choices are what tells suspects and splits apart.
const TIE_STAKE: f64 = 1e-5;
const RISK_STAKE: f64 = 1e-3;
const HOPELESS_STAKE: f64 = 0.4;

/// What is known of one scope.
pub struct Sheet {
    pub table: Table,
    suspects: Arc<[Suspect]>,
    /// The outermost goal of the episodes in which it is used.
    root: usize,
    /// How far the suspects count. Where most leaves fail, causes are too many to list.
    weight: f64,
}

pub struct Snapshot {
    pub settings: AdaptiveSettings,
    pub catalog: Arc<Catalog>,
    pub names: Names,
    pub now: u64,
    sheets: Sheets,
    /// For each outermost goal, worked out when it is first needed.
    baselines: Box<[OnceLock<f64>]>,
}

/// By [`Scope::index`]; none where nothing is known. Models share those that did not change.
type Sheets = imbl::Vector<Option<Arc<Sheet>>>;

/// What the last model held, and where the next will differ.
#[derive(Clone, Default)]
pub struct Published {
    sheets: Sheets,
    /// The scopes whose sheets have suspects.
    suspected: Vec<usize>,
    stale: SmallVec<[usize; 8]>,
}

impl Published {
    /// Notes that a scope's table has changed.
    pub fn outdate(&mut self, scope: Scope) {
        if !self.stale.contains(&scope.index()) {
            self.stale.push(scope.index());
        }
    }
}

impl Sheet {
    fn new(Ledger { table, root, .. }: &Ledger, suspects: Arc<[Suspect]>) -> Option<Arc<Self>> {
        let working = if table.splits.is_empty() { 1.0 } else { 1.0 - table.prior.mean() };
        let is_blank = table.plans.is_empty() && table.splits.is_empty() && suspects.is_empty();
        let (root, weight) = (*root, f64::from(working * working));
        (!is_blank).then(|| Arc::new(Self { table: table.clone(), suspects, root, weight }))
    }
}

/// The cost of a chance of failure; costs add up as chances of success multiply.
fn cost(failure: f32) -> f64 {
    -f64::from((1.0 - failure.min(0.999)).ln())
}

impl Adaptive {
    pub(super) fn snapshot(&mut self) -> Snapshot {
        let Published { sheets, suspected, stale } = &mut self.published;
        let reviewed = self.suspects_changed || sheets.len() != self.ledgers.len();
        let heeded = || self.suspects.all.iter().filter(|suspect| suspect.hazard() > NOTICEABLE);
        if reviewed {
            stale.extend(suspected.drain(..).chain(sheets.len()..self.ledgers.len()));
            sheets.extend((sheets.len()..self.ledgers.len()).map(|_| None));
            suspected.extend(heeded().map(|suspect| suspect.scope.index()));
            suspected.sort_unstable();
            suspected.dedup();
            stale.extend_from_slice(suspected);
            stale.sort_unstable();
            stale.dedup();
        }
        for index in stale.drain(..) {
            let suspects = if reviewed {
                heeded().filter(|suspect| suspect.scope.index() == index).cloned().collect()
            } else {
                sheets[index].as_ref().map(|sheet| sheet.suspects.clone()).unwrap_or_default()
            };
            sheets[index] = Sheet::new(&self.ledgers[index], suspects);
        }
        (self.changed, self.suspects_changed) = (false, false);
        Snapshot {
            settings: self.settings,
            catalog: self.catalog.clone(),
            names: self.names.clone(),
            now: self.episode,
            sheets: sheets.clone(),
            baselines: self.catalog.schemas.iter().map(|_| OnceLock::new()).collect(),
        }
    }
}

impl Snapshot {
    /// Calls `visit` with each scope that knows something of an option, and the option's row.
    pub fn consult(
        &self,
        option: &Candidate,
        lenders: Lenders,
        row: &mut Row,
        mut visit: impl FnMut(Scope, &Sheet, &[Code]),
    ) {
        let Some(entry) = self.catalog.plans.get(&option.plan.id) else { return };
        let plan = plan_code(option.plan.id);
        row.clear();
        for scope in Scope::of(entry.goal) {
            let Some(Some(sheet)) = self.sheets.get(scope.index()) else { continue };
            let suspected = sheet.suspects.iter().any(|suspect| suspect.condition[0].accepts(plan));
            if suspected || sheet.table.plans.binary_search(&plan).is_ok() {
                if row.is_empty() {
                    self.catalog.flatten(entry, option, lenders, row);
                }
                visit(scope, sheet, row);
            }
        }
    }

    /// The suspects that hold in a row.
    pub fn holding<'a>(
        &'a self,
        scope: Scope,
        sheet: &'a Sheet,
        row: &'a [Code],
    ) -> impl Iterator<Item = &'a Suspect> {
        let schema = &self.catalog.schemas[scope.goal];
        sheet.suspects.iter().filter(|suspect| schema.holds(&suspect.condition, row))
    }

    /// A cost that no path of a goal's episodes can avoid. Without it the search could prune nothing.
    fn baseline(&self, root: usize) -> f64 {
        *self.baselines[root].get_or_init(|| {
            let own = self.sheets.iter().flatten().filter(|sheet| sheet.root == root);
            let indices = own.map(|sheet| sheet.table.least_index(self.now, &self.settings));
            cost(indices.fold(1.0, f32::min))
        })
    }

    /// The cost of a row in one scope, and how likely it is to fail.
    fn price(&self, scope: Scope, sheet: &Sheet, row: &[Code]) -> (f64, f64) {
        let heeded = |suspect: &Suspect| cost(suspect.hazard().min(0.9)) * suspect.heed(self.now);
        let suspicion: f64 = self.holding(scope, sheet, row).map(heeded).sum();
        let suspicion = suspicion.min(MAX_SUSPICION) * sheet.weight;
        let Some(rate) = sheet.table.rate(row, self.now, &self.settings) else {
            return (suspicion, suspicion.min(1.0));
        };
        let baseline = self.baseline(sheet.root);
        let excess = |index: f32| (cost(index) - baseline).max(0.0);
        let usual = excess(rate.index(&self.settings));
        let suspicion = suspicion * (-baseline).exp();
        let total = usual.max(suspicion) + OVERLAP * usual.min(suspicion);
        let comeback =
            sheet.table.leaf(row).and_then(|leaf| leaf.comeback(self.now, &self.settings));
        let total = comeback.map_or(total, |index| total.min(excess(index)));
        (total, suspicion.min(1.0).max(f64::from(rate.mean())))
    }
}

impl Guide for Snapshot {
    fn costs(&self, situation: &Situation<'_>, draw: u64, costs: &mut Vec<f64>) {
        let Situation { earlier, parent, options } = *situation;
        let Some(first) = options.first() else { return };
        let (lenders, mut row) = (Lenders::of(&first.plan, earlier, parent), Row::new());
        for (index, option) in options.iter().enumerate() {
            let (mut total, mut risk) = (0.0, 0.0_f64);
            self.consult(option, lenders, &mut row, |scope, sheet, row| {
                let (cost, chance) = self.price(scope, sheet, row);
                (total, risk) = (total + cost, risk.max(chance));
            });
            if options.len() > 1 {
                let stake = TIE_STAKE + RISK_STAKE * risk + HOPELESS_STAKE * total * risk * risk;
                let lot = scramble(draw ^ ((earlier.len() as u64) << 32 | index as u64)) as u32;
                total += stake * f64::from(lot) / f64::from(u32::MAX);
            }
            costs.push(total);
        }
    }

    fn budget(&self) -> usize {
        self.settings.budget as usize
    }
}

impl Model for Snapshot {
    fn choose(&self, situation: &Situation<'_>, random: &mut Random) -> Option<usize> {
        let mut costs = Vec::with_capacity(situation.options.len());
        self.costs(situation, random.random(), &mut costs);
        (0..costs.len()).min_by(|&a, &b| costs[a].total_cmp(&costs[b]))
    }

    fn estimates(&self, situation: &Situation<'_>) -> Vec<Estimate> {
        situation.options.iter().map(|option| self.estimate(situation, option)).collect()
    }

    fn guide(&self) -> Option<&dyn Guide> {
        Some(self)
    }
}
