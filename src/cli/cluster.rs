//! The options that say how to reach a cluster.

use std::path::{Path, PathBuf};

use crate::cluster::Settings;
use crate::service::name_problem;

#[derive(clap::Args)]
#[group(id = "clustering")]
#[command(next_help_heading = "Cluster")]
pub struct Options {
    /// The NATS servers of a cluster, with commas between them
    #[arg(long, value_name = "URL", value_delimiter = ',')]
    nats: Vec<String>,
    /// The deployment's name on those servers [default: NAME, for NAME.toml]
    #[arg(long, value_name = "NAME", requires = "nats")]
    cluster: Option<String>,
    /// Keep all of a cluster's agents on one node, with the others as standbys
    #[arg(long, requires = "nats")]
    together: bool,
    /// A NATS credentials file
    #[arg(long, value_name = "FILE", requires = "nats")]
    nats_credentials: Option<PathBuf>,
    /// Require TLS, and trust the certificates in this PEM file
    #[arg(long, value_name = "FILE", requires = "nats")]
    nats_ca: Option<PathBuf>,
    /// The certificate to show to NATS
    #[arg(long, value_name = "FILE", requires_all = ["nats", "nats_key"])]
    nats_certificate: Option<PathBuf>,
    /// That certificate's key
    #[arg(long, value_name = "FILE", requires = "nats_certificate")]
    nats_key: Option<PathBuf>,
}

impl Options {
    pub fn is_given(&self) -> bool {
        !self.nats.is_empty()
    }

    /// How to reach the cluster of the deployment in this file, if there is to be one.
    pub fn settings(&self, file: &Path) -> Result<Option<Settings>, String> {
        if !self.is_given() {
            return Ok(None);
        }
        let stem = || file.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let name = self.cluster.clone().unwrap_or_else(stem);
        if let Some(problem) = name_problem(&name) {
            return Err(format!(
                "{name:?} cannot name a cluster: {}; see --cluster",
                problem.message
            ));
        }
        Ok(Some(Settings {
            servers: self.nats.clone(),
            name,
            together: self.together,
            credentials: self.nats_credentials.clone(),
            authority: self.nats_ca.clone(),
            identity: self.nats_certificate.clone().zip(self.nats_key.clone()),
        }))
    }
}
