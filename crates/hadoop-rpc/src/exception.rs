/// An exception that a Java server has thrown, over RPC or HTTP.
#[derive(Clone, Debug)]
pub struct RemoteException {
    /// Without its package and outer class.
    pub class: String,
    /// One line, without the stack trace. The class stands in for an empty message.
    pub message: String,
}

impl RemoteException {
    pub fn new(class: &str, message: &str) -> Self {
        let class = class.rsplit(['.', '$']).next().unwrap_or_default().to_owned();
        let message = match message.split("\n\tat ").next().unwrap_or_default().trim() {
            "" => class.clone(),
            text => text.replace('\n', " "),
        };
        RemoteException { class, message }
    }

    /// The server is not the active one, and has done nothing.
    pub fn is_from_standby(&self) -> bool {
        matches!(self.class.as_str(), "StandbyException" | "ObserverRetryOnActiveException")
    }

    pub fn is_invalid_token(&self) -> bool {
        self.class == "InvalidToken"
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_the_simple_class_name_and_one_line_of_message() {
        let thrown = RemoteException::new("a.b.SecretManager$InvalidToken", " too\nold\n\tat a.B.c(B.java:1)");
        assert_eq!((&*thrown.class, &*thrown.message), ("InvalidToken", "too old"));
        assert_eq!(RemoteException::new("a.StandbyException", "").message, "StandbyException");
    }
}
