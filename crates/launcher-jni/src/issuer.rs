//! [`Issuer`] as calls to the methods of `Kerberos.java`, from any thread.

use jni::errors::Error;
use jni::objects::{Global, JObject};
use jni::signature::MethodSignature;
use jni::strings::JNIStr;
use jni::{Env, JavaVM, jni_sig, jni_str};
use rdistcp::{Credentials, Issuer};

use crate::java_object::{JavaObject, bytes};
use crate::text_list;

pub(crate) struct JvmIssuer {
    jvm: JavaVM,
    kerberos: Global<JObject<'static>>,
}

impl JvmIssuer {
    pub fn new(env: &Env, kerberos: &JObject) -> Result<Self, Error> {
        Ok(JvmIssuer { jvm: env.get_java_vm()?, kerberos: env.new_global_ref(kerberos)? })
    }

    fn call(&self, name: &JNIStr, signature: MethodSignature, args: &[&[u8]]) -> Result<Credentials, String> {
        let called = self.jvm.attach_current_thread_for_scope(|env| -> Result<_, Error> {
            let kerberos = env.new_local_ref(&self.kerberos)?;
            Ok(JavaObject { env, object: &kerberos }.call(name, signature, args, bytes))
        });
        Credentials::decode(&called.map_err(|error| error.to_string())??).map_err(|error| error.to_string())
    }
}

impl Issuer for JvmIssuer {
    fn for_file_system(&self, uri: &str) -> Result<Credentials, String> {
        self.call(jni_str!("forFileSystem"), jni_sig!("([B)[B"), &[uri.as_bytes()])
    }

    fn for_resource_manager(&self) -> Result<Credentials, String> {
        self.call(jni_str!("forResourceManager"), jni_sig!("()[B"), &[])
    }

    fn for_job(&self, uris: &[String]) -> Result<Credentials, String> {
        self.call(jni_str!("forJob"), jni_sig!("([B)[B"), &[&text_list::encode(uris)])
    }
}
