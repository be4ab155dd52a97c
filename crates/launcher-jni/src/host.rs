//! [`Host`] and [`Java`] as calls to the methods of `NativeClient.java`.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use jni::errors::Error;
use jni::objects::{JByteArray, JObject};
use jni::signature::MethodSignature;
use jni::strings::JNIStr;
use jni::{Env, JValue, JValueOwned, jni_sig, jni_str};
use rdistcp::{Host, Issuer, Java, Level};

use crate::text_list;

/// Room for the arguments and the result of any call.
const LOCAL_REFERENCES: usize = 8;

pub(crate) struct JvmHost<'a, 'local> {
    env: &'a Env<'local>,
    client: &'a JObject<'local>,
    pub issuer: Option<Arc<dyn Issuer>>,
}

impl<'a, 'local> JvmHost<'a, 'local> {
    pub fn new(env: &'a Env<'local>, client: &'a JObject<'local>) -> Self {
        Self { env, client, issuer: None }
    }

    /// Calls a method that takes byte arrays. What it throws is cleared, and becomes the error.
    pub fn call<T>(
        &self,
        name: &JNIStr,
        signature: MethodSignature,
        args: &[&[u8]],
        convert: impl FnOnce(&mut Env, JValueOwned) -> Result<T, Error>,
    ) -> Result<T, String> {
        // Without a frame, a long job's log messages would stay referenced until it ends.
        let result = self.env.with_local_frame(LOCAL_REFERENCES, |env| {
            let arrays = args.iter().map(|arg| env.byte_array_from_slice(arg)).collect::<Result<Vec<_>, _>>()?;
            let values: Vec<_> = arrays.iter().map(|array| JValue::Object(array)).collect();
            let result = env.call_method(self.client, name, signature, &values)?;
            convert(env, result)
        });
        result.map_err(|error| {
            let description = self.env.with_local_frame(LOCAL_REFERENCES, |env| self.describe_exception(env));
            self.env.exception_clear();
            description.unwrap_or_else(|_| error.to_string())
        })
    }

    fn describe_exception(&self, env: &mut Env) -> Result<String, Error> {
        let thrown = env.exception_occurred().ok_or(Error::NullPtr("the pending exception"))?;
        env.exception_clear();
        let signature = jni_sig!("(Ljava/lang/Throwable;)[B");
        let text = env.call_method(self.client, jni_str!("describe"), signature, &[JValue::Object(&thrown)])?;
        Ok(String::from_utf8_lossy(&bytes(env, text)?).into_owned())
    }
}

pub(crate) fn bytes(env: &mut Env, array: JValueOwned) -> Result<Vec<u8>, Error> {
    env.convert_byte_array(env.cast_local::<JByteArray>(array.l()?)?)
}

fn nothing(_: &mut Env, result: JValueOwned) -> Result<(), Error> {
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
        let _ = self.call(method, jni_sig!("([B[B)V"), &[logger.as_bytes(), message.as_bytes()], nothing);
    }

    fn print(&self, text: &str) {
        let _ = self.call(jni_str!("print"), jni_sig!("([B)V"), &[text.as_bytes()], nothing);
    }

    fn executable(&self) -> io::Result<Vec<u8>> {
        self.call(jni_str!("executable"), jni_sig!("()[B"), &[], bytes).map_err(io::Error::other)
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
        let _ = self.call(jni_str!("tellJobId"), jni_sig!("([B)V"), &[job_id.as_bytes()], nothing);
    }

    fn knows_scheme(&self, scheme: &str) -> bool {
        self.call(jni_str!("knowsScheme"), jni_sig!("([B)Z"), &[scheme.as_bytes()], |_, known| known.z()) == Ok(true)
    }

    fn run_apache_distcp(&self, args: &[String]) -> Result<i32, String> {
        self.call(jni_str!("runApacheDistCp"), jni_sig!("([B)I"), &[&text_list::encode(args)], |_, code| code.i())
    }

    fn build_listing(&self, args: &[String], output: &Path) -> Result<(), String> {
        let args = [&text_list::encode(args), output.as_os_str().as_bytes()];
        self.call(jni_str!("buildListing"), jni_sig!("([B[B)V"), &args, nothing)
    }
}
