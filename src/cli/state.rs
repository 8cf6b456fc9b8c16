//! `conatus export` and `conatus import`

use std::io::BufWriter;
use std::path::PathBuf;
use std::process::ExitCode;

use anstream::println;

use super::{Exit, FileKind, cluster, usual_data_folder};
use crate::Store;
use crate::WorldCatalog;
use crate::runtime::read_text;
use crate::service::Deployment;

#[derive(clap::Args)]
pub struct Export {
    /// The data folder of a deployment that is not running, or its file. With --nats, its file
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    #[command(flatten)]
    cluster: cluster::Options,
}

impl Export {
    pub fn run(self, catalog: &WorldCatalog) -> Exit {
        if let Some(settings) = self.cluster.settings(&self.folder)? {
            let layout = Deployment::load(&self.folder, catalog)?.layout(&settings);
            crate::cluster::gather(&settings, &layout)?
                .export(BufWriter::new(std::io::stdout().lock()))?;
            return Ok(ExitCode::SUCCESS);
        }
        let folder = data_folder(self.folder);
        if !Store::exists(&folder) {
            let folder = folder.display();
            return Err(
                format!("there is no store in {folder}; `run` logs where it keeps one").into()
            );
        }
        Store::open(&folder)?.export(BufWriter::new(std::io::stdout().lock()))?;
        Ok(ExitCode::SUCCESS)
    }
}

#[derive(clap::Args)]
pub struct Import {
    /// What `conatus export` wrote
    file: PathBuf,
    /// A data folder that is new, or holds no state, or a deployment's file. With --nats, its file
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    #[command(flatten)]
    cluster: cluster::Options,
}

impl Import {
    pub fn run(self, catalog: &WorldCatalog) -> Exit {
        let Self { file, folder, cluster } = self;
        let json = read_text(&file, u64::MAX)?;
        if let Some(settings) = cluster.settings(&folder)? {
            let layout = Deployment::load(&folder, catalog)?.layout(&settings);
            crate::cluster::scatter(&settings, &layout, &json)?;
            println!("imported {} into the cluster `{}`", file.display(), settings.name);
            return Ok(ExitCode::SUCCESS);
        }
        let folder = data_folder(folder);
        Store::open(&folder)?.import(&json)?;
        println!("imported {}; use it with `--data {}`", file.display(), folder.display());
        Ok(ExitCode::SUCCESS)
    }
}

/// The folder that was named, or the one in which `run` keeps the state of the file that was.
fn data_folder(named: PathBuf) -> PathBuf {
    let is_deployment = named.is_file() && FileKind::of(&named) == Ok(FileKind::Deployment);
    if is_deployment { usual_data_folder(&named) } else { named }
}
