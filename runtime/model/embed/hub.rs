//! Fetches an embedder from Hugging Face into that site's usual cache: pinned, checksummed, resumable,
//! and safe against a second process. A file has its name only once it is whole and verified.

use std::fs::{File, OpenOptions, TryLockError};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use http::StatusCode;
use http::header::RANGE;
use sha2::{Digest, Sha256};

use super::{ENGLISH, MULTILINGUAL};
use crate::config::HubConfig;
use crate::model::error::root_cause;
use crate::protocol::{OnProgress, Progress};

pub const POOLING: &str = "1_Pooling/config.json";
/// The weights come last, so that their presence says that the rest is there.
const FILES: [&str; 3] = ["config.json", "tokenizer.json", "model.safetensors"];
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const STALL_TIMEOUT: Duration = Duration::from_secs(120);

struct Pin {
    id: &'static str,
    commit: &'static str,
    /// The size and SHA-256 of each of [`FILES`].
    files: [(u64, &'static str); 3],
}

const PINS: [Pin; 2] = [
    Pin {
        id: ENGLISH,
        commit: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
        files: [
            (612, "953f9c0d463486b10a6871cc2fd59f223b2c70184f49815e7efbcab5d8908b41"),
            (466_247, "be50c3628f2bf5bb5e3a7f17b1f74611b2561a3a27eeab05e5aa30f411572037"),
            (90_868_376, "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db"),
        ],
    },
    Pin {
        id: MULTILINGUAL,
        commit: "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
        files: [
            (645, "6300193cb75e01cf80c96decef7187dfb33094d97cc1490b7ead6ff134476e4e"),
            (9_081_518, "2c3387be76557bd40970cec13153b3bbf80407865484b209e655e5e4729076b8"),
            (470_641_600, "eaa086f0ffee582aeb45b36e34cdd1fe2d6de2bef61f8a559a1bbc9bd955917b"),
        ],
    },
];

/// The folder that holds the model `owner/name` or `owner/name@commit`.
pub async fn fetch(id: &str, config: &HubConfig, progress: &OnProgress) -> Result<PathBuf, String> {
    let (id, commit) = id.split_once('@').map_or((id, None), |(id, commit)| (id, Some(commit)));
    let pin = PINS.iter().find(|pin| pin.id == id && commit.is_none_or(|commit| commit == pin.commit));
    let repository =
        Repository { id, config, progress, dir: config.cache.join(format!("models--{}", id.replace('/', "--"))) };
    repository
        .fetch(commit.or(pin.map(|pin| pin.commit)), pin)
        .await
        .map_err(|fault| format!("cannot download {id} from {}: {fault}", config.endpoint))
}

struct Repository<'a> {
    id: &'a str,
    config: &'a HubConfig,
    progress: &'a OnProgress,
    dir: PathBuf,
}

type Fault = Box<dyn std::error::Error + Send + Sync>;

fn network(error: reqwest::Error) -> Fault {
    root_cause(&error).to_string().into()
}

impl Repository<'_> {
    async fn fetch(&self, commit: Option<&str>, pin: Option<&Pin>) -> Result<PathBuf, Fault> {
        let commit = match commit {
            Some(commit) => commit.to_owned(),
            None => self.main_commit().await?,
        };
        let folder = self.dir.join("snapshots").join(&commit);
        let is_there = |at: usize| {
            folder.join(FILES[at]).metadata().is_ok_and(|file| pin.is_none_or(|pin| file.len() == pin.files[at].0))
        };
        if (0..FILES.len()).all(is_there) {
            return Ok(folder);
        }
        let client = self.client(reqwest::redirect::Policy::default())?;
        let _alone =
            lock(&self.dir).await.map_err(|error| format!("cannot write to {}: {error}", self.dir.display()))?;
        if pin.is_none() {
            self.download(&client, &commit, POOLING, None, &folder)
                .await
                .or_else(|fault| if fault.is::<Absent>() { Ok(()) } else { Err(fault) })?;
        }
        for (at, name) in FILES.into_iter().enumerate().filter(|&(at, _)| !is_there(at)) {
            let checksum = match pin {
                Some(pin) => Some(pin.files[at].1.to_owned()),
                None => self.stated(&commit, name, &["x-linked-etag", "etag"]).await?.filter(|tag| tag.len() == 64),
            };
            self.download(&client, &commit, name, checksum.as_deref(), &folder).await?;
        }
        Ok(folder)
    }

    fn client(&self, redirects: reqwest::redirect::Policy) -> Result<reqwest::Client, Fault> {
        if self.config.offline {
            return Err("it is not in the cache, and HF_HUB_OFFLINE is set".into());
        }
        reqwest::Client::builder()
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
    async fn main_commit(&self) -> Result<String, Fault> {
        let reference = self.dir.join("refs/main");
        if let Ok(commit) = std::fs::read_to_string(&reference) {
            return Ok(commit.trim().to_owned());
        }
        let commit = self
            .stated("main", FILES[0], &["x-repo-commit"])
            .await?
            .ok_or("it names no commit; give one as owner/name@commit")?;
        std::fs::create_dir_all(self.dir.join("refs"))?;
        std::fs::write(reference, &commit)?;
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
        let task = format!("Downloading the embedder {}", self.id);
        while let Some(bytes) = response.chunk().await.map_err(network)? {
            file.write_all(&bytes)?;
            done += bytes.len() as u64;
            if name == FILES[2] {
                (self.progress)(Progress { task: &task, done, total: total.max(done), in_bytes: true });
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
async fn lock(dir: &Path) -> io::Result<File> {
    std::fs::create_dir_all(dir)?;
    let file = File::create(dir.join(".skilldeck.lock"))?;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) => tokio::time::sleep(Duration::from_millis(100)).await,
            Err(TryLockError::Error(error)) => return Err(error),
        }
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
