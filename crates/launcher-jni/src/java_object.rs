//! Calls to the methods of one Java object.

use jni::errors::Error;
use jni::objects::{JByteArray, JObject};
use jni::signature::MethodSignature;
use jni::strings::JNIStr;
use jni::{Env, JValue, JValueOwned, jni_sig, jni_str};

/// Room for the arguments and the result of any call.
const LOCAL_REFERENCES: usize = 8;

/// The object must have a method `describe`, which puts an exception into words.
pub(crate) struct JavaObject<'a, 'local> {
    pub env: &'a Env<'local>,
    pub object: &'a JObject<'local>,
}

impl JavaObject<'_, '_> {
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
            let result = env.call_method(self.object, name, signature, &values)?;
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
        let text = env.call_method(self.object, jni_str!("describe"), signature, &[JValue::Object(&thrown)])?;
        Ok(String::from_utf8_lossy(&bytes(env, text)?).into_owned())
    }
}

pub(crate) fn bytes(env: &mut Env, array: JValueOwned) -> Result<Vec<u8>, Error> {
    env.convert_byte_array(env.cast_local::<JByteArray>(array.l()?)?)
}
