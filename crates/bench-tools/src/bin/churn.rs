//! Changes a tree on HDFS as a warehouse would, at a steady rate. Given a mirror's target, it prints each new file's lag.
//!
//! New files fill one partition after another. Older partitions are edited, renamed and dropped, and a log stays open.

use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::error::Error;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use hdfs_native::file::FileWriter;
use hdfs_native::{Client, ClientBuilder, Result, WriteOptions};
use tokio::task::JoinSet;
use tokio::time::{interval, sleep};

const USAGE: &str = "usage: churn URL ROOT CHANGES_PER_SECOND SECONDS [TARGET_URL TARGET_ROOT]";
const CHANGES_PER_PARTITION: u64 = 100;
/// A partition's age is the number of newer ones.
const EDIT_AGE: u64 = 12;
const MOVE_AGE: u64 = 24;
const DROP_AGE: u64 = 40;
const POLL_INTERVAL: Duration = Duration::from_millis(40);
const LONGEST_LAG: Duration = Duration::from_secs(120);

/// The files that the target still lacks, by directory and name, with the time at which each was closed.
type Awaited = Arc<Mutex<BTreeMap<(String, String), Instant>>>;

#[tokio::main(flavor = "current_thread")]
async fn main() -> std::result::Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let [url, root, rate, seconds, target @ ..] = &arguments[..] else { return Err(USAGE.into()) };
    let (rate, seconds): (f64, f64) = (rate.parse()?, seconds.parse()?);
    let source =
        Source { client: ClientBuilder::new().with_url(url).build()?, root: root.clone(), awaited: Awaited::default() };
    if let [url, root] = target {
        tokio::spawn(print_lags(ClientBuilder::new().with_url(url).build()?, root.clone(), source.awaited.clone()));
    }

    let (mut pace, mut changes) = (interval(Duration::from_secs_f64(1.0 / rate)), JoinSet::new());
    let mut log = source.create("logs/current").await?;
    for number in 0..(rate * seconds) as u64 {
        pace.tick().await;
        match number % 1000 {
            999 => {
                source.rename("logs/current", &format!("logs/{}", number / 1000 % 3)).await?;
                std::mem::replace(&mut log, source.create("logs/current").await?).close().await?;
            }
            step if step % 50 == 49 => drop(log.write_bytes(vec![step as u8; 70_000].into()).await?),
            _ => drop(changes.spawn(source.clone().change(number))),
        }
        while let Some(changed) = changes.try_join_next() {
            changed??;
        }
    }
    log.close().await?;
    changes.join_all().await.into_iter().collect::<Result<()>>()?;
    while let Some(oldest) = source.oldest_awaited().filter(|_| !target.is_empty()) {
        if oldest.elapsed() > LONGEST_LAG {
            return Err("a file has not reached the target".into());
        }
        sleep(POLL_INTERVAL).await;
    }
    Ok(())
}

#[derive(Clone)]
struct Source {
    client: Client,
    root: String,
    awaited: Awaited,
}

impl Source {
    fn path(&self, key: &str) -> String {
        format!("{}/{key}", self.root)
    }

    fn oldest_awaited(&self) -> Option<Instant> {
        self.awaited.lock().unwrap().values().min().copied()
    }

    async fn create(&self, key: &str) -> Result<FileWriter> {
        self.client.create(&self.path(key), WriteOptions::default().replication(1).overwrite(true)).await
    }

    async fn write(&self, key: &str, seed: u64) -> Result<()> {
        let mut file = self.create(key).await?;
        file.write_bytes(seed.to_be_bytes().repeat(512).into()).await?;
        file.close().await
    }

    async fn rename(&self, from: &str, to: &str) -> Result<()> {
        self.client.rename(&self.path(from), &self.path(to), true).await
    }

    async fn remove(&self, key: &str) -> Result<()> {
        self.client.delete(&self.path(key), true).await.map(drop)
    }

    async fn change(self, number: u64) -> Result<()> {
        let (partition, step) = (number / CHANGES_PER_PARTITION, number % CHANGES_PER_PARTITION);
        let aged = |age: u64| partition.checked_sub(age);
        let old = aged(EDIT_AGE).map(|old| format!("new/p{old}"));
        match (step, old) {
            (70..76, Some(old)) => self.write(&format!("{old}/f{}", step - 70), number).await,
            (76..84, Some(old)) => self.remove(&format!("{old}/f{}", step - 60)).await,
            (84..92, Some(old)) => self.rename(&format!("{old}/f{}", step - 50), &format!("{old}/renamed{step}")).await,
            (92, Some(old)) => {
                self.write(&format!("{old}/_temporary/part"), number).await?;
                self.rename(&format!("{old}/_temporary/part"), &format!("{old}/part")).await?;
                self.remove(&format!("{old}/_temporary")).await?;
                self.create(&format!("{old}/_SUCCESS")).await?.close().await
            }
            (93, _) if let Some(older) = aged(MOVE_AGE) => {
                self.client.mkdirs(&self.path("old"), 0o755, true).await?;
                self.rename(&format!("new/p{older}"), &format!("old/p{older}")).await
            }
            (94, _) if let Some(oldest) = aged(DROP_AGE) => self.remove(&format!("old/p{oldest}")).await,
            _ => {
                let (directory, name) = (format!("new/p{partition}"), format!("f{step}"));
                self.write(&format!("{directory}/{name}"), number).await?;
                self.awaited.lock().unwrap().insert((directory, name), Instant::now());
                Ok(())
            }
        }
    }
}

/// Prints each file's lag in seconds, one on each line. A lag may be too long by the time between two listings.
async fn print_lags(target: Client, root: String, awaited: Awaited) {
    loop {
        sleep(POLL_INTERVAL).await;
        let directories = BTreeSet::from_iter(awaited.lock().unwrap().keys().map(|(directory, _)| directory.clone()));
        for directory in directories {
            for file in target.list_status(&format!("{root}/{directory}"), false).await.unwrap_or_default() {
                let key = (directory.clone(), file.path.rsplit('/').next().unwrap_or_default().to_owned());
                if let Some(closed) = awaited.lock().unwrap().remove(&key) {
                    println!("{:.3}", closed.elapsed().as_secs_f64());
                }
            }
        }
    }
}
