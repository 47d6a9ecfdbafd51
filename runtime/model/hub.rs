//! Fetches a model from Hugging Face: pinned, checksummed, resumable, and safe against a second process.
//! A file has its name only once it is whole and verified.

use std::fs::{File, OpenOptions, TryLockError};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use http::StatusCode;
use http::header::RANGE;
use sha2::{Digest, Sha256};

use super::pins::{PINS, Pin};
use crate::config::HubConfig;
use crate::protocol::text::root_cause;
use crate::protocol::{OnProgress, Progress, Unit};

/// The weights come last, so that their presence says that the rest is there.
pub const FILES: [&str; 3] = ["config.json", "tokenizer.json", "model.safetensors"];
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const STALL_TIMEOUT: Duration = Duration::from_secs(120);

pub type Fault = Box<dyn std::error::Error + Send + Sync>;

/// One model, `owner/name` or `owner/name@commit`, and the folder that it is fetched into.
pub struct Repository<'a> {
    id: &'a str,
    commit: Option<&'a str>,
    pin: Option<&'static Pin>,
    config: &'a HubConfig,
    progress: &'a OnProgress,
    dir: PathBuf,
}

fn parse(id: &str) -> (&str, Option<&str>, Option<&'static Pin>) {
    let (id, commit) = id.split_once('@').map_or((id, None), |(id, commit)| (id, Some(commit)));
    let pin = PINS.iter().find(|pin| pin.id == id && commit.is_none_or(|commit| commit == pin.commit));
    (id, commit.or(pin.map(|pin| pin.commit)), pin)
}

/// `id` with the start of its commit, if that is known without asking.
#[cfg(feature = "local")]
pub fn pinned(id: &str) -> String {
    let (id, commit, _) = parse(id);
    commit.map_or_else(|| id.to_owned(), |commit| format!("{id}@{commit:.8}"))
}

#[cfg(feature = "local")]
pub fn pinned_bytes(id: &str) -> Option<u64> {
    parse(id).2.map(|pin| pin.files.iter().map(|(bytes, _)| bytes).sum())
}

fn network(error: reqwest::Error) -> Fault {
    root_cause(&error).to_string().into()
}

impl<'a> Repository<'a> {
    /// In the cache that Hugging Face's own libraries use, so that one download serves all.
    pub fn in_shared_cache(id: &'a str, config: &'a HubConfig, progress: &'a OnProgress) -> Self {
        let (id, commit, pin) = parse(id);
        Self { id, commit, pin, config, progress, dir: config.cache.join(format!("models--{}", id.replace('/', "--"))) }
    }

    #[cfg(feature = "local")]
    pub fn moved_to(self, dir: PathBuf) -> Self {
        Self { dir, ..self }
    }

    /// The folder that holds all of [`FILES`], if one does.
    pub fn already_fetched(&self) -> Option<PathBuf> {
        Some(self.snapshot(&self.known_commit()?)).filter(|folder| FILES.iter().all(|name| self.is_in(folder, name)))
    }

    /// The folder that holds `names`. One that is not among [`FILES`] may be absent, and is from a pinned model.
    pub async fn fetch(&self, names: &[&str]) -> Result<PathBuf, Fault> {
        if let Some(folder) = self.already_fetched() {
            return Ok(folder);
        }
        let fetch = async {
            let client = self.client(reqwest::redirect::Policy::default())?;
            let commit = self.commit().await?;
            let (folder, _alone) = (self.snapshot(&commit), lock(&self.dir, || {}).await?);
            for name in names.iter().filter(|name| !self.is_in(&folder, name)) {
                let checksum = match self.pinned_file(name) {
                    Some((_, checksum)) => Some(checksum.to_owned()),
                    None if self.pin.is_some() => continue,
                    None if !FILES.contains(name) => None,
                    None => self.stated(&commit, name, &["x-linked-etag", "etag"]).await?.filter(|tag| tag.len() == 64),
                };
                match self.download(&client, &commit, name, checksum.as_deref(), &folder).await {
                    Err(fault) if FILES.contains(name) || !fault.is::<Absent>() => return Err(fault),
                    _ => {}
                }
            }
            Ok(folder)
        };
        fetch.await.map_err(|fault: Fault| {
            format!("cannot download {} from {}: {fault}", self.id, self.config.endpoint).into()
        })
    }

    /// The size of the weights, and how much of that is already here.
    #[cfg(feature = "local")]
    pub async fn weights_bytes(&self) -> Result<(u64, u64), Fault> {
        let commit = self.commit().await?;
        let whole = self.snapshot(&commit).join(FILES[2]);
        if let Ok(file) = whole.metadata() {
            return Ok((file.len(), file.len()));
        }
        let total = match self.pinned_file(FILES[2]) {
            Some((bytes, _)) => Some(bytes),
            None => self
                .stated(&commit, FILES[2], &["x-linked-size", "content-length"])
                .await?
                .and_then(|size| size.parse().ok()),
        };
        Ok((total.unwrap_or(0), whole.with_added_extension("partial").metadata().map_or(0, |file| file.len())))
    }

    fn snapshot(&self, commit: &str) -> PathBuf {
        self.dir.join("snapshots").join(commit)
    }

    fn pinned_file(&self, name: &str) -> Option<(u64, &'static str)> {
        Some(self.pin?.files[FILES.iter().position(|known| *known == name)?])
    }

    fn is_in(&self, folder: &Path, name: &str) -> bool {
        folder
            .join(name)
            .metadata()
            .is_ok_and(|file| self.pinned_file(name).is_none_or(|(bytes, _)| file.len() == bytes))
    }

    fn known_commit(&self) -> Option<String> {
        let kept = || Some(std::fs::read_to_string(self.dir.join("refs/main")).ok()?.trim().to_owned());
        self.commit.map(str::to_owned).or_else(kept)
    }

    fn client(&self, redirects: reqwest::redirect::Policy) -> Result<reqwest::Client, Fault> {
        if self.config.offline {
            return Err("it is not in the cache, and HF_HUB_OFFLINE is set".into());
        }
        reqwest::Client::builder()
            .no_gzip()
            .redirect(redirects)
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(STALL_TIMEOUT)
            .build()
            .map_err(network)
    }

    fn url(&self, revision: &str, name: &str) -> String {
        format!("{}/{}/resolve/{revision}/{name}", self.config.endpoint, self.id)
    }

    /// A header of the hub's own reply, which a redirect to its file store would lose.
    async fn stated(&self, revision: &str, name: &str, headers: &[&str]) -> Result<Option<String>, Fault> {
        let response = self
            .client(reqwest::redirect::Policy::none())?
            .head(self.url(revision, name))
            .send()
            .await
            .map_err(network)?;
        if response.status().is_client_error() {
            return Err(Absent(name.to_owned(), response.status()).into());
        }
        let value = headers.iter().find_map(|header| response.headers().get(*header)?.to_str().ok());
        Ok(value
            .map(|value| value.trim_matches('"').to_owned())
            .filter(|value| value.bytes().all(|byte| byte.is_ascii_hexdigit())))
    }

    /// Asked once and then kept, so that a model does not change under a project.
    async fn commit(&self) -> Result<String, Fault> {
        if let Some(commit) = self.known_commit() {
            return Ok(commit);
        }
        let commit = self
            .stated("main", FILES[0], &["x-repo-commit"])
            .await?
            .ok_or("it names no commit; give one as owner/name@commit")?;
        std::fs::create_dir_all(self.dir.join("refs"))?;
        std::fs::write(self.dir.join("refs/main"), &commit)?;
        Ok(commit)
    }

    async fn download(
        &self,
        client: &reqwest::Client,
        commit: &str,
        name: &str,
        checksum: Option<&str>,
        folder: &Path,
    ) -> Result<(), Fault> {
        let target = folder.join(name);
        let partial = target.with_added_extension("partial");
        let have = partial.metadata().map_or(0, |file| file.len());
        let request = client.get(self.url(commit, name));
        // From one byte back, since a range that starts at the very end is refused.
        let request = if have > 1 && checksum.is_some() {
            request.header(RANGE, format!("bytes={}-", have - 1))
        } else {
            request
        };
        let mut response = request.send().await.map_err(network)?;
        let mut done = match response.status() {
            StatusCode::PARTIAL_CONTENT => have.saturating_sub(1),
            StatusCode::OK => 0,
            status => {
                let _ = std::fs::remove_file(&partial);
                return Err(Absent(name.to_owned(), status).into());
            }
        };
        std::fs::create_dir_all(target.parent().unwrap_or(folder))?;
        let mut file = OpenOptions::new().create(true).append(true).open(&partial)?;
        file.set_len(done)?;
        let total = done + response.content_length().unwrap_or(0);
        let task = format!("Downloading {}", self.id);
        while let Some(bytes) = response.chunk().await.map_err(network)? {
            file.write_all(&bytes)?;
            done += bytes.len() as u64;
            if name == FILES[2] {
                (self.progress)(Progress { task: &task, done, total: total.max(done), unit: Unit::Bytes });
            }
        }
        let (path, wanted) = (partial.clone(), checksum.map(str::to_owned));
        let verify =
            move || file.sync_all().and_then(|()| wanted.map_or(Ok(true), |wanted| Ok(sha256(&path)? == wanted)));
        if !tokio::task::spawn_blocking(verify).await?? {
            std::fs::remove_file(&partial)?;
            return Err(format!("{name} does not match its checksum, and was thrown away").into());
        }
        Ok(std::fs::rename(partial, target)?)
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the answer for {0} was {1}")]
struct Absent(String, StatusCode);

/// Held until the file is dropped. It polls, so that waiting can be cancelled.
pub async fn lock(dir: &Path, on_wait: impl Fn()) -> Result<File, Fault> {
    let unwritable = |error: io::Error| format!("cannot write to {}: {error}", dir.display());
    std::fs::create_dir_all(dir).map_err(unwritable)?;
    // The folder itself is locked, which leaves no file behind.
    let folder = File::open(dir).map_err(unwritable)?;
    loop {
        match folder.try_lock() {
            Ok(()) => return Ok(folder),
            Err(TryLockError::WouldBlock) => on_wait(),
            Err(TryLockError::Error(error)) => return Err(unwritable(error).into()),
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

fn sha256(path: &Path) -> io::Result<String> {
    let (mut file, mut hasher, mut buffer) = (File::open(path)?, Sha256::new(), vec![0; 1 << 20]);
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect()),
            length => hasher.update(&buffer[..length]),
        }
    }
}
