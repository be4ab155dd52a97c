//! An XML document as a small tree whose elements know their line.

use std::path::Path;

use quick_xml::escape::resolve_predefined_entity;
use quick_xml::events::{BytesRef, BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use crate::{Error, Location};

const MAX_NESTING: usize = 32;

#[derive(Default)]
pub(crate) struct Element {
    /// Without its namespace prefix.
    pub name: String,
    pub line: usize,
    pub text: String,
    pub children: Vec<Element>,
    attributes: Vec<(String, String)>,
}

impl Element {
    pub fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// The last child of that name, as in Hadoop.
    pub fn child(&self, name: &str) -> Option<&Element> {
        self.children.iter().rfind(|child| child.name == name)
    }
}

/// Returns the root element. `path` is for errors.
pub(crate) fn parse(text: &str, path: &Path) -> Result<Element, Error> {
    let text = text.trim_start_matches('\u{feff}');
    let mut reader = Reader::from_str(text);
    reader.config_mut().expand_empty_elements = true;
    let mut tree = TreeBuilder::default();
    let mut line = 1;
    loop {
        let start = reader.buffer_position() as usize;
        let step = match reader.read_event() {
            Ok(Event::Eof) => break,
            Ok(event) => tree.add(event, line),
            Err(error) => Err(error.to_string()),
        };
        step.map_err(|problem| Location { path: path.to_owned(), line }.error(problem))?;
        let consumed = &text.as_bytes()[start..reader.buffer_position() as usize];
        line += consumed.iter().filter(|&&byte| byte == b'\n').count();
    }
    let location = |line| Location { path: path.to_owned(), line };
    if let Some(open) = tree.open.last() {
        return Err(location(open.line).error(format_args!("<{}> is never closed", open.name)));
    }
    tree.root.ok_or_else(|| location(1).error("there is no <configuration> element"))
}

#[derive(Default)]
struct TreeBuilder {
    open: Vec<Element>,
    root: Option<Element>,
}

impl TreeBuilder {
    fn add(&mut self, event: Event, line: usize) -> Result<(), String> {
        match event {
            Event::Start(tag) => self.open(&tag, line),
            Event::End(_) => self.close(),
            Event::Text(text) => self.append(&text.xml10_content()),
            Event::CData(text) => self.append(&text.xml10_content()),
            Event::GeneralRef(reference) => self.append(&resolve(&reference)?),
            _ => Ok(()),
        }
    }

    fn open(&mut self, tag: &BytesStart, line: usize) -> Result<(), String> {
        let name = tag.local_name().as_ref().to_owned();
        if self.root.is_some() {
            return Err(format!("<{name}> stands after the end of the root element"));
        }
        if self.open.len() == MAX_NESTING {
            return Err(format!("elements are nested more than {MAX_NESTING} deep"));
        }
        let attributes = attributes(tag).map_err(|error| error.to_string())?;
        self.open.push(Element { name, line, attributes, ..Element::default() });
        Ok(())
    }

    fn close(&mut self) -> Result<(), String> {
        let element = self.open.pop().ok_or("an end tag has no start tag")?;
        match self.open.last_mut() {
            Some(parent) => parent.children.push(element),
            None => self.root = Some(element),
        }
        Ok(())
    }

    fn append(&mut self, text: &str) -> Result<(), String> {
        match self.open.last_mut() {
            Some(element) => element.text.push_str(text),
            None if text.trim().is_empty() => {}
            None => return Err("there is text outside the root element".to_owned()),
        }
        Ok(())
    }
}

fn attributes(tag: &BytesStart) -> Result<Vec<(String, String)>, quick_xml::Error> {
    let mut pairs = Vec::new();
    for attribute in tag.attributes() {
        let attribute = attribute?;
        let value = attribute.normalized_value(XmlVersion::Implicit1_0)?;
        pairs.push((attribute.key.as_ref().to_owned(), value.into_owned()));
    }
    Ok(pairs)
}

fn resolve(reference: &BytesRef) -> Result<String, String> {
    if let Some(character) = reference.resolve_char_ref().map_err(|error| error.to_string())? {
        return Ok(character.to_string());
    }
    // The name is not shown: it may be part of a password with a bare ampersand.
    let text = resolve_predefined_entity(&reference.xml10_content());
    text.map(str::to_owned).ok_or_else(|| "unknown entity; write & as &amp;".to_owned())
}
