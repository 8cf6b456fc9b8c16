//! The embedded backend: one redb file.

use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use parking_lot::RwLock;
use redb::{ReadOnlyTable, ReadableDatabase, ReadableTable, TableDefinition};

use super::backend::{Backend, Records, Section, Writes};
use super::disk::{Disk, Mount};
use super::{FORMAT, StoreError};

pub const FILE: &str = "state.redb";
/// Agents hold their state in memory, so the cache need only cover the pages being written.
const CACHE_BYTES: usize = 16 << 20;

type RawKey = (&'static str, u8, &'static [u8]);
const RECORDS: TableDefinition<RawKey, &[u8]> = TableDefinition::new("records");
const META: TableDefinition<&str, u32> = TableDefinition::new("meta");

enum Medium {
    /// The lock is not redb's own, which lapses while the file is reopened after an error.
    File {
        path: PathBuf,
        _lock: File,
    },
    Simulated(Mount),
}

impl Medium {
    fn builder(verify: bool) -> redb::Builder {
        let mut builder = redb::Builder::new();
        builder.set_cache_size(CACHE_BYTES).set_check_integrity_on_open(verify);
        builder
    }

    fn open(&self, verify: bool) -> Result<redb::Database, redb::DatabaseError> {
        match self {
            Self::File { path, .. } => Self::builder(verify).open(path),
            Self::Simulated(mount) => Self::builder(verify).create_with_backend(mount.clone()),
        }
    }

    /// Verifies a store and reads its format. It writes only to recover from a crash.
    fn inspect(&self) -> Result<u32, redb::Error> {
        let unwritten = match self {
            Self::File { path, .. } => Self::builder(true).open_read_only(path),
            Self::Simulated(mount) => {
                Self::builder(true).open_read_only_with_backend(mount.clone())
            }
        };
        match unwritten {
            Err(redb::DatabaseError::RepairAborted) => format_of(&self.open(true)?),
            unwritten => format_of(&unwritten?),
        }
    }
}

fn format_of(database: &impl ReadableDatabase) -> Result<u32, redb::Error> {
    let meta = database.begin_read()?.open_table(META)?;
    let format = meta.get("format")?;
    format.map(|it| it.value()).ok_or_else(|| redb::Error::Corrupted("it names no format".into()))
}

fn initialise(database: redb::Database) -> Result<(), redb::Error> {
    let transaction = database.begin_write()?;
    transaction.open_table(META)?.insert("format", FORMAT)?;
    transaction.open_table(RECORDS)?;
    transaction.commit()?;
    Ok(database.close()?)
}

/// Makes the file under another name first, so that a store is never found half made.
fn create(folder: &Path) -> Result<(), redb::Error> {
    let draft = folder.join("state.new");
    File::create(&draft)?;
    initialise(Medium::builder(false).create(&draft)?)?;
    fs::rename(draft, folder.join(FILE))?;
    #[cfg(unix)]
    File::open(folder)?.sync_all()?;
    Ok(())
}

fn lock(folder: &Path) -> Result<File, redb::Error> {
    fs::create_dir_all(folder)?;
    let file = File::options().append(true).create(true).open(folder.join("lock"))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(redb::Error::DatabaseAlreadyOpen),
        Err(TryLockError::Error(error)) => Err(error.into()),
    }
}

fn store_error(place: &str, error: redb::Error) -> StoreError {
    use redb::Error::{Corrupted, DatabaseAlreadyOpen, Io, TableDoesNotExist};
    let (place, reason) = (place.to_owned(), error.to_string());
    match error {
        DatabaseAlreadyOpen => StoreError::InUse(place),
        Corrupted(reason) => StoreError::Damaged { place, reason },
        TableDoesNotExist(_) => StoreError::Damaged { place, reason },
        Io(error) => match (error.kind(), error.to_string()) {
            (ErrorKind::StorageFull | ErrorKind::QuotaExceeded, _) => StoreError::Full(place),
            (ErrorKind::InvalidData | ErrorKind::UnexpectedEof, reason) => {
                StoreError::Damaged { place, reason }
            }
            (_, reason) => StoreError::Unavailable { place, reason },
        },
        _ => StoreError::Unavailable { place, reason },
    }
}

struct Session {
    /// redb refuses all work after an I/O error, so it is then dropped, and opened on the next call.
    database: Option<redb::Database>,
    medium: Medium,
}

pub struct Database {
    place: String,
    /// Whether it had an older format when it was opened. Only a write changes the format.
    was_older: bool,
    /// `None` once it is closed.
    session: RwLock<Option<Session>>,
}

impl Database {
    pub fn in_folder(folder: &Path) -> Result<Self, StoreError> {
        let prepare = || {
            let (_lock, path) = (lock(folder)?, folder.join(FILE));
            if !path.try_exists()? {
                create(folder)?;
            }
            Ok(Medium::File { path, _lock })
        };
        Self::open(folder.display().to_string(), prepare)
    }

    pub fn on_disk(disk: &Disk) -> Result<Self, StoreError> {
        let prepare = || {
            let mount = disk.mount().ok_or(redb::Error::DatabaseAlreadyOpen)?;
            if disk.size() == 0 {
                let draft = Disk::default();
                let blank = draft.mount().ok_or(redb::Error::DatabaseAlreadyOpen)?;
                initialise(Medium::builder(false).create_with_backend(blank)?)?;
                disk.copy(&draft);
            }
            Ok(Medium::Simulated(mount))
        };
        Self::open("memory".into(), prepare)
    }

    fn open(
        place: String,
        prepare: impl FnOnce() -> Result<Medium, redb::Error>,
    ) -> Result<Self, StoreError> {
        let medium = prepare().map_err(|error| store_error(&place, error))?;
        let format = medium.inspect().map_err(|error| store_error(&place, error))?;
        if format > FORMAT {
            return Err(StoreError::Newer { what: format!("the store in {place}"), format });
        }
        let database = Some(medium.open(false).map_err(|error| store_error(&place, error.into()))?);
        let session = RwLock::new(Some(Session { database, medium }));
        Ok(Self { place, was_older: format < FORMAT, session })
    }

    fn with<T>(
        &self,
        work: impl FnOnce(&redb::Database) -> Result<T, redb::Error>,
    ) -> Result<T, StoreError> {
        let shared = self.session.read();
        let result = if let Some(Session { database: Some(database), .. }) = &*shared {
            let result = work(database);
            drop(shared);
            result
        } else {
            drop(shared);
            self.session.write().as_mut().ok_or(redb::Error::DatabaseClosed).and_then(|session| {
                let database = session.database.take();
                let database = database.map_or_else(|| session.medium.open(false), Ok)?;
                work(session.database.insert(database))
            })
        };
        result.map_err(|error| {
            self.session.write().iter_mut().for_each(|session| session.database = None);
            store_error(&self.place, error)
        })
    }

    fn read_table<T>(
        &self,
        read_table: impl FnOnce(ReadOnlyTable<RawKey, &'static [u8]>) -> Result<T, redb::Error>,
    ) -> Result<T, StoreError> {
        self.with(|database| read_table(database.begin_read()?.open_table(RECORDS)?))
    }
}

impl Backend for Database {
    fn place(&self) -> &str {
        &self.place
    }

    fn owners(&self) -> Result<Vec<String>, StoreError> {
        self.read_table(|table| {
            let (mut owners, mut next) = (Vec::new(), table.first()?);
            while let Some((key, _)) = next {
                let owner = key.value().0.to_owned();
                next = table.range((owner.as_str(), u8::MAX, &[][..])..)?.next().transpose()?;
                owners.push(owner);
            }
            Ok(owners)
        })
    }

    fn read(&self, owner: &str, section: Section) -> Result<Records, StoreError> {
        let from = |section| (owner, section, &[][..]);
        self.read_table(|table| {
            let records = table.range(from(section as u8)..from(section as u8 + 1))?;
            let copies = records.map(|record| {
                record.map(|(key, value)| (key.value().2.to_vec(), value.value().to_vec()))
            });
            Ok(copies.collect::<Result<_, _>>()?)
        })
    }

    fn commit(&self, writes: &Writes) -> Result<(), StoreError> {
        self.with(|database| {
            let transaction = database.begin_write()?;
            if self.was_older {
                transaction.open_table(META)?.insert("format", FORMAT)?;
            }
            let mut table = transaction.open_table(RECORDS)?;
            for (key, value) in writes {
                let key = (key.owner.as_str(), key.section as u8, &key.item[..]);
                match value {
                    Some(value) => table.insert(key, &value[..])?,
                    None => table.remove(key)?,
                };
            }
            drop(table);
            Ok(transaction.commit()?)
        })
    }

    fn close(&self) {
        self.session.write().take();
    }
}
