//! The properties of one configuration file and of those it includes.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::xml::{self, Element};
use crate::{Error, Location};

/// The limit for a file together with all that it includes.
const MAX_BYTES: u64 = 16 << 20;
const MAX_INCLUDE_DEPTH: usize = 16;
const MAX_INCLUDES: usize = 1000;

pub(crate) struct Property {
    pub name: String,
    /// Hadoop treats an empty value as no value: it overrides nothing, but can still be final.
    pub value: Option<String>,
    pub is_final: bool,
    pub location: Location,
}

/// Returns the properties in document order.
pub(crate) fn read(path: &Path) -> Result<Vec<Property>, Error> {
    let mut walk = Walk::default();
    let text = walk.read_text(path).map_err(|cause| Error::Unreadable { path: path.to_owned(), cause })?;
    let root = xml::parse(&text, path)?;
    if root.name != "configuration" {
        return Err(locate(&root, path).error(format_args!("the root is <{}>, not <configuration>", root.name)));
    }
    walk.visit(&root, path, 0)?;
    Ok(walk.properties)
}

#[derive(Default)]
struct Walk {
    properties: Vec<Property>,
    bytes_read: u64,
    includes: usize,
}

impl Walk {
    fn read_text(&mut self, path: &Path) -> io::Result<String> {
        let mut bytes = Vec::new();
        self.bytes_read += File::open(path)?.take(MAX_BYTES - self.bytes_read + 1).read_to_end(&mut bytes)? as u64;
        if self.bytes_read > MAX_BYTES {
            let limit = MAX_BYTES >> 20;
            return Err(io::Error::other(format!("a configuration file and its includes may hold {limit} MiB")));
        }
        String::from_utf8(bytes).map_err(|error| {
            let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            io::Error::other(format!("line {} is not UTF-8", valid.split(|&byte| byte == b'\n').count()))
        })
    }

    fn visit(&mut self, element: &Element, path: &Path, depth: usize) -> Result<(), Error> {
        match element.name.as_str() {
            "property" => {
                self.properties.extend(property(element, path));
                Ok(())
            }
            "include" => self.include(element, path, depth),
            _ => element.children.iter().try_for_each(|child| self.visit(child, path, depth)),
        }
    }

    fn include(&mut self, element: &Element, path: &Path, depth: usize) -> Result<(), Error> {
        let location = locate(element, path);
        let Some(href) = element.attribute("href") else {
            return Err(location.error("the include has no href"));
        };
        self.includes += 1;
        if depth == MAX_INCLUDE_DEPTH {
            return Err(location.error(format_args!("includes form a cycle, or nest more than {depth} deep")));
        }
        if self.includes > MAX_INCLUDES {
            return Err(location.error(format_args!("there are more than {MAX_INCLUDES} includes")));
        }
        let file = href.strip_prefix("file:").unwrap_or(href);
        if file.contains("://") {
            return Err(location.error(format_args!("cannot include {href}: only local files can be included")));
        }
        let included = path.parent().unwrap_or(path).join(file);
        match (self.read_text(&included), element.child("fallback")) {
            (Ok(text), _) => self.visit(&xml::parse(&text, &included)?, &included, depth + 1),
            (Err(cause), Some(fallback)) if cause.kind() == io::ErrorKind::NotFound => {
                self.visit(fallback, path, depth)
            }
            (Err(cause), _) => Err(location.error(format_args!("cannot include {}: {cause}", included.display()))),
        }
    }
}

fn property(element: &Element, path: &Path) -> Option<Property> {
    let field = |name| element.child(name).map(|child| child.text.as_str()).or_else(|| element.attribute(name));
    Some(Property {
        name: field("name").map(str::trim).filter(|name| !name.is_empty())?.to_owned(),
        value: field("value").filter(|value| !value.is_empty()).map(str::to_owned),
        is_final: field("final").is_some_and(|text| text.trim() == "true"),
        location: locate(element, path),
    })
}

fn locate(element: &Element, path: &Path) -> Location {
    Location { path: path.to_owned(), line: element.line }
}
