//! An event as one line of text: `message key=value [span key=value]`, the innermost span first.

use std::fmt::{self, Debug, Write};

use tracing::field::{Field, Visit};
use tracing::{Event, Metadata};

use super::filter;
use crate::Level;

pub struct Line {
    level: tracing::Level,
    /// The crate that it comes from.
    origin: String,
    text: String,
}

/// The fields of an event or a span, escaped.
pub struct Fields {
    target: &'static str,
    /// The real target of an event from the `log` crate.
    log_target: Option<String>,
    message: String,
    /// Each `key=value`, with a blank before it.
    pairs: String,
}

impl Line {
    pub fn of(event: &Event<'_>) -> Self {
        let mut fields = Fields::of(event.metadata());
        event.record(&mut fields);
        let target = fields.log_target.as_deref().unwrap_or(fields.target);
        let origin = target.split("::").next().unwrap_or_default().to_owned();
        Line { level: *event.metadata().level(), origin, text: fields.message + &fields.pairs }
    }

    pub fn warning(text: String) -> Self {
        Line { level: tracing::Level::WARN, origin: "logging".into(), text }
    }

    pub fn add_span(&mut self, name: &str, fields: &Fields) {
        self.text.extend([" [", name, &fields.pairs, "]"]);
    }

    /// The bytes of memory that it takes.
    pub fn size(&self) -> usize {
        size_of::<Self>() + self.origin.capacity() + self.text.capacity()
    }

    /// The line in Hadoop's stock log4j layout.
    pub fn with_time(&self) -> String {
        let time = chrono::Local::now().format("%Y-%m-%d %H:%M:%S,%3f");
        format!("{time} {} {}: {}\n", self.level, self.origin, self.text)
    }

    /// A host has no debug level, and log4j would hide one by default.
    pub fn show_with(&self, show: impl Fn(Level, &str, &str)) {
        let logger = format!("io.rdistcp.{}", self.origin);
        match self.level {
            tracing::Level::ERROR => show(Level::Error, &logger, &self.text),
            tracing::Level::WARN => show(Level::Warn, &logger, &self.text),
            tracing::Level::INFO => show(Level::Info, &logger, &self.text),
            _ => show(Level::Info, &logger, &format!("DEBUG {}", self.text)),
        }
    }
}

impl Fields {
    pub fn of(metadata: &'static Metadata<'static>) -> Self {
        Fields { target: metadata.target(), log_target: None, message: String::new(), pairs: String::new() }
    }
}

impl Visit for Fields {
    fn record_str(&mut self, field: &Field, value: &str) {
        match field.name() {
            "log.target" => self.log_target = Some(value.into()),
            _ => self.record_debug(field, &format_args!("{value}")),
        }
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        match field.name() {
            "message" => write!(Escaped(&mut self.message), "{value:?}").ok(),
            name if filter::shows_field(self.target, name) => {
                write!(Escaped(&mut self.pairs), " {name}={value:?}").ok()
            }
            _ => None,
        };
    }
}

/// File names may hold line ends and escape sequences, which must not pass for our own output.
struct Escaped<'a>(&'a mut String);

impl Write for Escaped<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for c in text.chars() {
            match c.is_control() || matches!(c, '\u{2028}' | '\u{2029}') {
                true => self.0.extend(c.escape_default()),
                false => self.0.push(c),
            }
        }
        Ok(())
    }
}
