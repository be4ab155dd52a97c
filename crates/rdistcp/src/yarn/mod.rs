//! A job as a YARN application: its submission, and its end.

mod follow;
pub mod tokens;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use client::console::{Console, JobView};
use client::{Application, Ended, Submission};
use engine::JobError;
use hadoop_conf::Configuration;
use hadoop_rpc::{Login, random_bytes};
use store::{Stores, Uri};
use store_hdfs::DIRECT_SCHEME;
use tokio_util::sync::CancellationToken;
use yarn_am::{
    ContainerConfig, Executable, Handoff, OTHER_EXECUTABLE, Role, StatusSettings, YarnSettings, cache_executable,
};
use yarn_client::ApplicationClient;
use yarn_client::proto::{self, ApplicationId, ApplicationReport, ApplicationState};

use crate::platform::HadoopPlatform;
use follow::Follower;

/// A NodeManager hears of a kill at its next heartbeat.
const CONTAINER_KILL_DELAY: Duration = Duration::from_secs(2);
/// For asking YARN about another job. Without an answer, that job's heartbeat decides.
const REPORT_TIMEOUT: Duration = Duration::from_secs(60);
/// YARN forgets a failed master after this long. Otherwise a mirror would use up its attempts over the months.
const MIRROR_FAILURE_VALIDITY: Duration = Duration::from_secs(60);

pub struct YarnApplication<'a> {
    hadoop: &'a HadoopPlatform,
    conf: &'a Configuration,
    stores: &'a Arc<dyn Stores>,
    yarn: ApplicationClient,
    id: ApplicationId,
    key: [u8; 32],
    submission: Option<proto::Submission>,
    refresher: Option<tokens::TokenRefresher<'a>>,
}

impl<'a> YarnApplication<'a> {
    pub async fn new(
        hadoop: &'a HadoopPlatform,
        conf: &'a Configuration,
        stores: &'a Arc<dyn Stores>,
    ) -> Result<Self, JobError> {
        StatusSettings::from_conf(conf)?;
        YarnSettings::from_conf(conf)?;
        let yarn = ApplicationClient::new(conf, hadoop.login.clone())?;
        let id = yarn.new_application().await.map_err(JobError::failed)?.id;
        Ok(YarnApplication { hadoop, conf, stores, yarn, id, key: random_bytes(), submission: None, refresher: None })
    }

    /// Puts a program into the user's cache in staging, from where the nodes localise it.
    async fn cache(&self, job: &Submission<'_>, program: Vec<u8>) -> Result<Executable, JobError> {
        let user_directory = self.stores.locate(job.user_directory)?;
        let cached = cache_executable(&user_directory, &self.hadoop.login.user, self.conf, program).await?;
        Ok(Executable { uri: for_nodes(self.stores.locate(&cached.uri)?.real()), ..cached })
    }

    fn follower<'f>(&'f self, interrupt: &'f CancellationToken) -> Follower<'f> {
        Follower { interrupt, yarn: &self.yarn, id: self.id, key: self.key, refresher: self.refresher.as_ref() }
    }
}

#[async_trait(?Send)]
impl Application for YarnApplication<'_> {
    fn job_id(&self) -> String {
        format!("job_{}", self.id.stem())
    }

    async fn prepare(&mut self, job: &Submission<'_>, console: &Console<'_>) -> Result<(), JobError> {
        let (hadoop, conf, settings) = (self.hadoop, self.conf, YarnSettings::from_conf(self.conf)?);
        let (renewal_settings, user) = (tokens::renewal_settings(conf)?, &hadoop.login.user);
        let (credentials, is_mirror) = (tokens::for_job(hadoop, job.spec).await?, job.spec.mirror.is_some());
        let mut refresher = None;
        if is_mirror {
            let login = Login::new(user, &credentials, None);
            refresher = tokens::TokenRefresher::new(hadoop, conf, job.spec, &login)?
                .filter(|_| !job.is_detached || job.may_be_followed);
            tokens::mirror_expiry_warning(&login, conf, true, refresher.is_some())?.inspect(|text| console.warn(text));
        } else {
            tokens::warnings(&credentials).for_each(|text| console.warn(&text));
        }
        let unreadable = |error| JobError::failed(format!("cannot read our own executable: {error}"));
        let executable = self.cache(job, console.host.executable().map_err(unreadable)?).await?;
        let other_executable = match console.host.other_executable().map_err(unreadable)? {
            Some(program) => Some((OTHER_EXECUTABLE.into(), self.cache(job, program).await?)),
            None => None,
        };
        let config = ContainerConfig {
            conf: hadoop.conf_for_containers(conf, job.spec),
            user: user.clone(),
            key: self.key,
            directory: job.directory.clone(),
            executable,
            other_executable,
            is_detached: job.is_detached,
            may_be_followed: job.may_be_followed,
            about: job.about.clone(),
            user_directory: job.user_directory.clone(),
            master: None,
        };
        let master = Handoff { config, credentials }.launch_context(Role::Master, settings.acls);
        self.refresher = refresher;
        self.submission = Some(proto::Submission {
            id: self.id,
            name: settings.name,
            queue: settings.queue,
            priority: settings.priority,
            master: proto::LaunchContext { renewal_settings, ..master },
            cancel_tokens_when_complete: settings.cancels_tokens && !tokens::are_borrowed(hadoop),
            max_attempts: settings.max_attempts,
            failures_count_for_ms: is_mirror.then_some(MIRROR_FAILURE_VALIDITY.as_millis() as i64),
            master_size: settings.master.size,
            application_type: "RDISTCP".into(),
            tags: settings.tags,
            node_label: settings.node_label,
            master_asks: vec![settings.master],
        });
        Ok(())
    }

    async fn submit(&mut self, console: &Console<'_>, interrupt: &CancellationToken) -> Result<(), JobError> {
        let submission =
            self.submission.take().ok_or_else(|| JobError::failed("internal error: nothing is prepared"))?;
        console.submitting(&self.job_id());
        let report = self.follower(interrupt).submit(submission).await?;
        if report.state() == ApplicationState::Failed {
            return Err(refused(report.diagnostics()));
        }
        console.submitted(self.id, report.tracking_url());
        Ok(())
    }

    async fn follow(&self, view: &mut JobView<'_>, interrupt: &CancellationToken) -> Result<Ended, JobError> {
        let report = self.follower(interrupt).follow(view).await?;
        wait_for_killed_containers(&report).await;
        Ok(Ended {
            has_succeeded: report.final_status() == proto::FinalStatus::Succeeded,
            is_killed: report.state() == ApplicationState::Killed,
            diagnostics: yarn_client::summary(report.diagnostics()),
        })
    }
}

/// `None` if YARN cannot be asked or does not know the job, which may be about to be submitted or be another cluster's.
pub async fn has_ended(hadoop: &HadoopPlatform, conf: &Configuration, stem: &str) -> Option<bool> {
    let id = ApplicationId::from_stem(stem)
        .filter(|_| conf.get("mapreduce.framework.name").is_some_and(|name| name != "local"))?;
    let yarn = ApplicationClient::new(conf, hadoop.login.clone()).ok()?;
    let report = tokio::time::timeout(REPORT_TIMEOUT, yarn.report(id)).await.ok()?.ok()?;
    wait_for_killed_containers(&report).await;
    Some(report.has_ended())
}

/// The URI for localising. A NodeManager has its own settings, which may lack the job's mount table.
fn for_nodes(real: &Uri) -> Uri {
    let scheme = if real.scheme == DIRECT_SCHEME { "hdfs" } else { &real.scheme };
    Uri { scheme: scheme.into(), ..real.clone() }
}

/// Only a killed or failed application needs this. A master that ends by itself has stopped its workers.
async fn wait_for_killed_containers(report: &ApplicationReport) {
    if matches!(report.state(), ApplicationState::Killed | ApplicationState::Failed) {
        tokio::time::sleep(CONTAINER_KILL_DELAY).await;
    }
}

fn refused(diagnostics: &str) -> JobError {
    JobError::failed(format!(
        "YARN refused the job: {}{}",
        yarn_client::summary(diagnostics),
        tokens::remedy(diagnostics)
    ))
}
