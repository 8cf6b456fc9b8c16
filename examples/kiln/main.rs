//! A world of your own, with all the commands of `conatus`. In this folder:
//!
//! ```sh
//! cargo run --example kiln -- run kiln.toml --no-data
//! cargo run --example kiln -- soak kiln.toml --faults 100
//! cargo run --example kiln -- experiment policies.toml --out results
//! ```

mod kiln;

use std::process::ExitCode;

use conatus::WorldCatalog;

fn main() -> ExitCode {
    conatus::cli::main_with(&WorldCatalog::default().with::<kiln::KilnSettings>("kiln"))
}
