//! `conatus init`

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anstream::println;
use clap::builder::PossibleValuesParser;
use include_dir::{Dir, File, include_dir};

use super::{Exit, FileKind};

static SHIPPED: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/deployments");

#[derive(clap::Args)]
pub struct Options {
    /// The deployment. `starter` is one small agent with a test, to make your own from
    #[arg(value_parser = PossibleValuesParser::new(names()))]
    name: String,
    /// The folder, which is made if it is not there. No file in it is overwritten
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

fn names() -> impl Iterator<Item = &'static str> {
    SHIPPED.files().filter_map(|file| file.path().to_str()?.strip_suffix(".toml"))
}

/// A deployment's files are those with its name, and those in the folder of its name.
fn files(name: &str) -> Vec<&'static File<'static>> {
    let named = SHIPPED.files().filter(|file| file.path().with_extension("") == Path::new(name));
    named.chain(SHIPPED.get_dir(name).into_iter().flat_map(Dir::files)).collect()
}

impl Options {
    pub fn run(self) -> Exit {
        let schema = format!("{}.schema.json", self.name);
        // Editors with TOML support take the schema from this comment.
        let directive = format!("#:schema ./{schema}\n\n");
        let written = |file: &File<'_>| {
            let is_deployment = FileKind::of(file.path()) == Ok(FileKind::Deployment);
            let head = if is_deployment { directive.as_bytes() } else { &[] };
            (self.folder.join(file.path()), [head, file.contents()].concat())
        };
        let mut files: Vec<_> = files(&self.name).into_iter().map(written).collect();
        files.push((self.folder.join(schema), crate::lab::schema().into_bytes()));
        if let Some((path, _)) = files.iter().find(|(path, _)| path.exists()) {
            return Err(
                format!("{} is there already, so nothing was written", path.display()).into()
            );
        }
        for (path, contents) in files {
            let written = path
                .parent()
                .map_or(Ok(()), fs::create_dir_all)
                .and_then(|()| fs::write(&path, contents));
            written.map_err(|error| format!("cannot write {}: {error}", path.display()))?;
            println!("wrote {}", path.display());
        }
        println!("start it with: conatus run {}.toml", self.folder.join(&self.name).display());
        Ok(ExitCode::SUCCESS)
    }
}
