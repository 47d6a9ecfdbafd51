//! The SQLite driver. One thread writes, and commits all the work that is waiting together;
//! reads use other connections, so a slow query never holds up a call's record.

use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, TransactionBehavior};
use tokio::sync::{Semaphore, oneshot};

use super::{StoreError, migrate};

/// How long to wait for another process's write.
const BUSY_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_READERS: usize = 4;
const MAX_BATCH: usize = 256;
/// The write-ahead log shrinks back to this after a checkpoint.
const LOG_BYTES: i64 = 4 << 20;
/// Each process that opens the database reads the whole log first, so a longer one is folded in on exit.
const LOG_BYTES_LEFT_ON_EXIT: u64 = 512 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Durability {
    /// Survives the death of the process.
    Committed,
    /// Survives a power cut as well.
    Synced,
}

/// Tells a job's caller how the commit went.
type Reply = Box<dyn FnOnce(Result<(), String>) + Send>;

/// Runs on the writer's connection, and says whether its changes are to be kept.
type Work = Box<dyn FnOnce(&Connection) -> (bool, Reply) + Send>;

struct Job {
    durability: Durability,
    work: Work,
}

pub struct Sqlite {
    path: PathBuf,
    /// Those not in use. More are opened as they are needed.
    readers: Arc<Mutex<Vec<Connection>>>,
    turns: Arc<Semaphore>,
    writer: Option<(mpsc::Sender<Job>, std::thread::JoinHandle<()>)>,
}

impl Sqlite {
    pub async fn open(path: PathBuf, migrations: &'static [&str]) -> Result<Self, StoreError> {
        let (jobs, queue) = mpsc::channel();
        let (opened, outcome) = oneshot::channel();
        let file = path.clone();
        let serve = move || match open_for_writing(&file, migrations) {
            Ok(mut connection) => {
                let _ = opened.send(Ok(()));
                write_until_closed(&mut connection, &queue);
                fold_long_log(&connection, &file);
            }
            Err(error) => drop(opened.send(Err(error))),
        };
        let thread = std::thread::Builder::new().name("skilldeck-store".into()).spawn(serve);
        let thread = thread.map_err(|cause| StoreError::failed(&path, cause))?;
        outcome.await.map_err(|cause| StoreError::failed(&path, cause))??;
        Ok(Self {
            path,
            readers: Arc::default(),
            turns: Semaphore::new(MAX_READERS).into(),
            writer: Some((jobs, thread)),
        })
    }

    /// Runs `work` as one transaction, and returns once it is committed.
    pub async fn write<T: Send + 'static>(
        &self,
        durability: Durability,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        let (sender, outcome) = oneshot::channel();
        let work: Work = Box::new(move |connection| {
            // Outside a transaction the batch has already failed, and the work must not run alone.
            let result = (!connection.is_autocommit()).then(|| work(connection).map_err(|error| error.to_string()));
            let keep = matches!(result, Some(Ok(_)));
            let reply = move |commit: Result<(), String>| {
                let _ = sender.send(match result {
                    Some(result) => result.and_then(|value| commit.map(|()| value)),
                    None => Err(commit.err().unwrap_or_default()),
                });
            };
            (keep, Box::new(reply))
        });
        if let Some((jobs, _)) = &self.writer {
            let _ = jobs.send(Job { durability, work });
        }
        let outcome = outcome.await.unwrap_or_else(|_| Err("its writer has stopped".into()));
        outcome.map_err(|cause| StoreError::failed(&self.path, cause))
    }

    /// Runs `query` against one consistent view of the database.
    pub async fn read<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        self.with_reader(|connection| query(&*connection.transaction()?)).await
    }

    /// For what cannot be done inside a transaction.
    pub async fn with_reader<T: Send + 'static>(
        &self,
        query: impl FnOnce(&mut Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        let (readers, path, turn) = (self.readers.clone(), self.path.clone(), self.turns.clone().acquire_owned().await);
        let read = move || {
            let (_turn, idle) = (turn, readers.lock().pop());
            let mut connection = idle.map_or_else(|| connect(&path), Ok)?;
            let result = query(&mut connection);
            readers.lock().push(connection);
            result
        };
        match tokio::task::spawn_blocking(read).await {
            Ok(result) => result.map_err(|cause| StoreError::failed(&self.path, cause)),
            Err(cause) => Err(StoreError::failed(&self.path, cause)),
        }
    }
}

impl Drop for Sqlite {
    fn drop(&mut self) {
        if let Some((jobs, thread)) = self.writer.take() {
            drop(jobs);
            let _ = thread.join();
        }
    }
}

fn connect(path: &Path) -> rusqlite::Result<Connection> {
    let connection = Connection::open(path)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    connection.set_prepared_statement_cache_capacity(64);
    // A checkpoint syncs the disk twice, which would be most of the time that a short command takes.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    Ok(connection)
}

fn open_for_writing(path: &Path, migrations: &[&str]) -> Result<Connection, StoreError> {
    let open = || -> rusqlite::Result<Connection> {
        let connection = connect(path)?;
        enter_wal_mode(&connection)?;
        connection.pragma_update(None, "synchronous", "NORMAL")?;
        connection.pragma_update(None, "foreign_keys", true)?;
        connection.pragma_update(None, "journal_size_limit", LOG_BYTES)?;
        // macOS's fsync stops at the drive's cache.
        connection.pragma_update(None, "fullfsync", true)?;
        Ok(connection)
    };
    let mut connection = open().map_err(|cause| StoreError::failed(path, cause))?;
    migrate::to_latest(&mut connection, path, migrations)?;
    Ok(connection)
}

/// When two processes switch a new database at once, SQLite fails one without waiting.
fn enter_wal_mode(connection: &Connection) -> rusqlite::Result<()> {
    let give_up = Instant::now() + BUSY_TIMEOUT;
    loop {
        match connection.pragma_update(None, "journal_mode", "WAL") {
            Err(error) if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) && Instant::now() < give_up => {
                std::thread::sleep(Duration::from_millis(5));
            }
            result => return result,
        }
    }
}

fn write_until_closed(connection: &mut Connection, queue: &mpsc::Receiver<Job>) {
    let mut current = Durability::Committed;
    while let Ok(first) = queue.recv() {
        let jobs: Vec<Job> = std::iter::once(first).chain(queue.try_iter().take(MAX_BATCH)).collect();
        let synced = jobs.iter().any(|job| job.durability == Durability::Synced);
        let wanted = if synced { Durability::Synced } else { Durability::Committed };
        let mut waiting = jobs.into_iter();
        let mut replies = Vec::new();
        let commit = set_durability(connection, &mut current, wanted)
            .and_then(|()| run_batch(connection, &mut waiting, &mut replies))
            .map_err(|error| error.to_string());
        replies.extend(waiting.map(|job| (job.work)(connection).1));
        for reply in replies {
            reply(commit.clone());
        }
    }
}

fn set_durability(connection: &Connection, current: &mut Durability, wanted: Durability) -> rusqlite::Result<()> {
    if *current != wanted {
        let level = if wanted == Durability::Synced { "FULL" } else { "NORMAL" };
        connection.pragma_update(None, "synchronous", level)?;
        *current = wanted;
    }
    Ok(())
}

/// Each job has a savepoint, so one that fails does not take the others with it.
fn run_batch(
    connection: &mut Connection,
    jobs: &mut impl Iterator<Item = Job>,
    replies: &mut Vec<Reply>,
) -> rusqlite::Result<()> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let run = |sql| transaction.prepare_cached(sql)?.execute([]);
    for job in jobs {
        run("SAVEPOINT job")?;
        let (keep, reply) = (job.work)(&transaction);
        replies.push(reply);
        if !keep {
            run("ROLLBACK TO job")?;
        }
        run("RELEASE job")?;
    }
    transaction.commit()
}

fn fold_long_log(connection: &Connection, database: &Path) {
    let log = database.with_extension("db-wal");
    if log.metadata().is_ok_and(|log| log.len() > LOG_BYTES_LEFT_ON_EXIT) {
        // If another process is busy, the log stays for whichever exits later.
        let _ = connection.busy_timeout(Duration::ZERO);
        let _ = connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)");
    }
}
