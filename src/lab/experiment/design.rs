//! The `[experiment]` section of a file.

use schemars::JsonSchema;
use serde::Deserialize;

use super::study::Study;
use crate::world::Problem;

/// The `[experiment]` section. The rest of the file is a deployment.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Design {
    /// The heading of the report.
    pub title: String,
    /// The text under that heading.
    #[serde(default)]
    pub description: String,
    /// How many runs each variant gets, with the seeds from `first_seed` up.
    pub seeds: u64,
    /// The seed of the first run.
    #[serde(default = "one")]
    pub first_seed: u64,
    /// Points to draw beside the curves.
    #[serde(default)]
    pub published: Vec<(u64, f64)>,
    /// The variant that is tested against the others, if not the first.
    pub reference: Option<String>,
    /// A published study to compare the results with.
    pub study: Option<Study>,
    /// What to compare: the deployment, with some of its settings changed.
    pub(super) variants: Vec<Variant>,
}

fn one() -> u64 {
    1
}

/// A variant's other keys, but for `grid`, override the deployment's.
#[derive(Clone, Deserialize, JsonSchema)]
pub struct Variant {
    /// What the report calls it.
    pub name: String,
}

impl Design {
    /// Each place that names a variant which is not there.
    pub(super) fn problems_of_names(&self, grid: Option<&str>) -> Vec<Problem> {
        let unknown = |path: &str, name: &str| {
            let known = self.variants.iter().any(|variant| variant.name == name);
            (!known).then(|| Problem::new(path, format!("there is no variant `{name}`")))
        };
        let named = [("reference", self.reference.as_deref()), ("variants", grid)];
        let named = named.into_iter().filter_map(|(path, name)| unknown(path, name?));
        let study = self.study.iter().flat_map(|study| study.problems(unknown));
        named.chain(study.map(|problem| problem.under("study"))).collect()
    }
}
