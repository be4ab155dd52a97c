//! The native half of `packaging/launcher`: conversions between the JVM and [`rdistcp`].
//!
//! Text crosses as byte arrays of UTF-8. A panic or a JNI error leaves as a Java `RuntimeException`.

// Exporting a symbol by name is the only unsafe thing here.
#![allow(unsafe_code)]

mod host;
mod issuer;
mod java_object;
mod text_list;

use std::sync::Arc;

use hadoop_conf::Configuration;
use jni::errors::{Error, ThrowRuntimeExAndDefault};
use jni::objects::{JByteArray, JObject};
use jni::sys::jint;
use jni::{Env, EnvUnowned, JValue, jni_sig, jni_str};
use rdistcp::args::{UsageError, flags_and_paths, generic_options_first, split_generic_options};
use rdistcp::{CancellationToken, Invocation};

use crate::host::JvmHost;
use crate::issuer::JvmIssuer;
use crate::java_object::JavaObject;

#[unsafe(no_mangle)]
pub extern "system" fn Java_io_rdistcp_Arguments_splitNatively<'local>(
    mut env: EnvUnowned<'local>,
    arguments: JObject<'local>,
    args: JByteArray<'local>,
) {
    env.with_env(|env| split(env, &arguments, &args)).resolve::<ThrowRuntimeExAndDefault>()
}

#[unsafe(no_mangle)]
pub extern "system" fn Java_io_rdistcp_NativeClient_runNatively<'local>(
    mut env: EnvUnowned<'local>,
    client: JObject<'local>,
    args: JByteArray<'local>,
    settings: JByteArray<'local>,
    user: JByteArray<'local>,
    credentials: JByteArray<'local>,
    kerberos: JObject<'local>,
) -> jint {
    env.with_env(|env| -> Result<jint, Error> {
        let mut settings = read_list(env, &settings)?.into_iter();
        let invocation = Invocation {
            args: read_list(env, &args)?,
            conf: Configuration::from_pairs(std::iter::from_fn(|| settings.next().zip(settings.next()))),
            user: String::from_utf8_lossy(&env.convert_byte_array(&user)?).into_owned(),
            credentials: env.convert_byte_array(&credentials)?,
        };
        let mut host = JvmHost { client: JavaObject { env, object: &client }, issuer: None };
        if !kerberos.is_null() {
            host.issuer = Some(Arc::new(JvmIssuer::new(env, &kerberos)?));
        }
        Ok(rdistcp::run(invocation, &host, &CancellationToken::new()))
    })
    .resolve::<ThrowRuntimeExAndDefault>()
}

#[unsafe(no_mangle)]
pub extern "system" fn Java_io_rdistcp_Arguments_parseNatively<'local>(
    mut env: EnvUnowned<'local>,
    arguments: JObject<'local>,
    args: JByteArray<'local>,
) {
    env.with_env(|env| {
        let parsed = flags_and_paths(&read_list(env, &args)?);
        answer(env, &arguments, parsed)
    })
    .resolve::<ThrowRuntimeExAndDefault>()
}

fn split(env: &mut Env, arguments: &JObject, args: &JByteArray) -> Result<(), Error> {
    let split = split_generic_options(generic_options_first(read_list(env, args)?));
    let as_words = |option: rdistcp::args::GenericOption| vec![option.name.to_owned(), option.value];
    answer(env, arguments, split.map(|(options, rest)| (options.into_iter().map(as_words).collect(), rest)))
}

/// Hands the options and the remaining arguments to `Arguments.java`. An option is its name, then its values.
fn answer(
    env: &mut Env,
    arguments: &JObject,
    parsed: Result<(Vec<Vec<String>>, Vec<String>), UsageError>,
) -> Result<(), Error> {
    match parsed {
        Ok((options, rest)) => {
            let calls = options.into_iter().map(|option| (jni_str!("addOption"), option));
            calls.chain([(jni_str!("setRest"), rest)]).try_for_each(|(method, words)| {
                env.with_local_frame(1, |env| {
                    let words = env.byte_array_from_slice(&text_list::encode(&words))?;
                    env.call_method(arguments, method, jni_sig!("([B)V"), &[JValue::Object(&words)])?.v()
                })
            })
        }
        Err(error) => {
            let problem = env.byte_array_from_slice(error.to_string().as_bytes())?;
            let args = [JValue::Int(error.exit_code()), JValue::Object(&problem)];
            env.call_method(arguments, jni_str!("refuse"), jni_sig!("(I[B)V"), &args)?.v()
        }
    }
}

fn read_list(env: &Env, list: &JByteArray) -> Result<Vec<String>, Error> {
    text_list::decode(&env.convert_byte_array(list)?).ok_or_else(|| Error::ParseFailed("a list of texts".to_owned()))
}
