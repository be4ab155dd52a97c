//! [`Host`] and [`Java`] as calls to the methods of `NativeClient.java`.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use jni::errors::Error;
use jni::{Env, JValueOwned, jni_sig, jni_str};
use rdistcp::{Host, Issuer, Java, Level, News};

use crate::java_object::{JavaObject, bytes};
use crate::text_list;

pub(crate) struct JvmHost<'a, 'local> {
    pub client: JavaObject<'a, 'local>,
    pub issuer: Option<Arc<dyn Issuer>>,
}

fn void(_: &mut Env, result: JValueOwned) -> Result<(), Error> {
    result.v()
}

impl Host for JvmHost<'_, '_> {
    fn log(&self, level: Level, logger: &str, message: &str) {
        let method = match level {
            Level::Info => jni_str!("info"),
            Level::Warn => jni_str!("warn"),
            Level::Error => jni_str!("error"),
        };
        // A broken log has nowhere to be reported, and must not stop a copy.
        let _ = self.client.call(method, jni_sig!("([B[B)V"), &[logger.as_bytes(), message.as_bytes()], void);
    }

    fn print(&self, text: &str) {
        let _ = self.try_print(text);
    }

    fn try_print(&self, text: &str) -> io::Result<()> {
        self.client.call(jni_str!("print"), jni_sig!("([B)V"), &[text.as_bytes()], void).map_err(io::Error::other)
    }

    fn executable(&self) -> io::Result<Vec<u8>> {
        self.client.call(jni_str!("executable"), jni_sig!("()[B"), &[], bytes).map_err(io::Error::other)
    }

    fn other_executable(&self) -> io::Result<Option<Vec<u8>>> {
        let program = self.client.call(jni_str!("otherExecutable"), jni_sig!("()[B"), &[], bytes);
        Ok(Some(program.map_err(io::Error::other)?).filter(|program| !program.is_empty()))
    }

    fn java(&self) -> Option<&dyn Java> {
        Some(self)
    }

    fn issuer(&self) -> Option<Arc<dyn Issuer>> {
        self.issuer.clone()
    }
}

impl Java for JvmHost<'_, '_> {
    fn tell_job_id(&self, job_id: &str) {
        let _ = self.client.call(jni_str!("tellJobId"), jni_sig!("([B)V"), &[job_id.as_bytes()], void);
    }

    fn tell(&self, news: News) {
        let words = match news {
            News::TrackingUrl(url) => vec!["url".into(), url],
            News::Detached => vec!["detached".into()],
            News::Killed => vec!["killed".into()],
            News::Failed(cause) => vec!["failed".into(), cause],
            News::Progress(fraction, counters) => {
                let counters = counters.into_iter().flat_map(|it| {
                    [it.group.into(), it.heading.into(), it.name.into(), it.label.into(), it.value.to_string()]
                });
                ["progress".into(), fraction.to_string()].into_iter().chain(counters).collect()
            }
        };
        let _ = self.client.call(jni_str!("tell"), jni_sig!("([B)V"), &[&text_list::encode(&words)], void);
    }

    fn is_stopped(&self) -> bool {
        self.client.call(jni_str!("isStopped"), jni_sig!("()Z"), &[], |_, answer| answer.z()) == Ok(true)
    }

    fn may_leave(&self) -> bool {
        self.client.call(jni_str!("mayLeave"), jni_sig!("()Z"), &[], |_, answer| answer.z()) == Ok(true)
    }

    fn lacks_attributes(&self, uri: &str, are_acls: bool) -> bool {
        let method = if are_acls { jni_str!("lacksAcls") } else { jni_str!("lacksXattrs") };
        self.client.call(method, jni_sig!("([B)Z"), &[uri.as_bytes()], |_, answer| answer.z()) == Ok(true)
    }

    fn knows_scheme(&self, scheme: &str) -> bool {
        self.client.call(jni_str!("knowsScheme"), jni_sig!("([B)Z"), &[scheme.as_bytes()], |_, known| known.z())
            == Ok(true)
    }

    fn run_apache_distcp(&self, args: &[String]) -> Result<i32, String> {
        self.client
            .call(jni_str!("runApacheDistCp"), jni_sig!("([B)I"), &[&text_list::encode(args)], |_, code| code.i())
    }

    fn build_listing(&self, args: &[String], output: &Path) -> Result<(), String> {
        let args = [&text_list::encode(args), output.as_os_str().as_bytes()];
        self.client.call(jni_str!("buildListing"), jni_sig!("([B[B)V"), &args, void)
    }
}
