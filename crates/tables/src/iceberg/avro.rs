//! An Avro file whose records are changed while its header stays byte for byte, since readers go by its field ids.
//!
//! The library decodes, encodes and compresses. Its own writer would print the schema anew.

use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};
use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::schema::RecordField;
use apache_avro::types::Value;
use apache_avro::writer::datum::GenericDatumWriter;
use apache_avro::{Codec, Schema};
use bytes::Bytes;
use md5::{Digest, Md5};

use crate::files::MAX_FILE_BYTES;

const MAGIC: &[u8] = b"Obj\x01";
const SYNC_BYTES: usize = 16;

pub struct AvroFile {
    content: Bytes,
    /// Includes the sync marker.
    header_len: usize,
    codec: Codec,
    schema: Schema,
}

/// A record's values, in the order of its schema.
pub type Record = [(String, Value)];
pub type Change<'a> = dyn Fn(&mut Record) -> Result<()> + 'a;

impl AvroFile {
    pub fn parse(content: Bytes) -> Result<Self> {
        apache_avro::util::max_allocation_bytes(MAX_FILE_BYTES as usize);
        let mut rest = content.strip_prefix(MAGIC).context("it is no Avro file")?;
        let header_schema = Schema::map(Schema::Bytes).build();
        let Value::Map(header) = GenericDatumReader::builder(&header_schema).build()?.read_value(&mut rest)? else {
            bail!("its header is damaged")
        };
        let text = |name: &str| match header.get(name) {
            Some(Value::Bytes(bytes)) => str::from_utf8(bytes).ok(),
            _ => None,
        };
        let codec = text("avro.codec").unwrap_or("null");
        let codec = Codec::from_str(codec).ok().with_context(|| format!("its codec {codec} is not supported"))?;
        let mut schema = serde_json::from_str(text("avro.schema").context("it has no schema")?)?;
        keep_only_encoding(&mut schema);
        ensure!(rest.len() >= SYNC_BYTES, "it ends in its header");
        Ok(AvroFile {
            header_len: content.len() - rest.len() + SYNC_BYTES,
            codec,
            schema: Schema::parse(schema)?,
            content,
        })
    }

    pub fn fields(&self) -> Result<Fields<'_>> {
        Fields::of(&self.schema)
    }

    fn header(&self) -> &[u8] {
        &self.content[..self.header_len]
    }

    fn sync(&self) -> &[u8] {
        &self.header()[self.header_len - SYNC_BYTES..]
    }

    /// Calls `take` with each block's count of records and its unpacked bytes.
    fn each_block(&self, mut take: impl FnMut(i64, &[u8]) -> Result<()>) -> Result<()> {
        let (mut rest, longs) = (&self.content[self.header_len..], GenericDatumReader::builder(&Schema::Long).build()?);
        while !rest.is_empty() {
            let (Value::Long(count), Value::Long(len)) = (longs.read_value(&mut rest)?, longs.read_value(&mut rest)?)
            else {
                bail!("a block is damaged")
            };
            let (block, after) = rest.split_at_checked(len as usize).context("it ends within a block")?;
            rest = after.strip_prefix(self.sync()).context("a block does not end in the sync marker")?;
            let mut block = block.to_vec();
            self.codec.decompress(&mut block)?;
            ensure!((0..=block.len() as i64).contains(&count), "a block counts more records than it holds");
            take(count, &block)?;
        }
        Ok(())
    }

    fn decode(&self, mut take: impl FnMut(Value) -> Result<()>) -> Result<()> {
        let reader = GenericDatumReader::builder(&self.schema).build()?;
        self.each_block(|count, mut block| {
            (0..count).try_for_each(|_| take(reader.read_value(&mut block)?))?;
            ensure!(block.is_empty(), "a block holds more records than it counts");
            Ok(())
        })
    }

    pub fn each_record(&self, mut take: impl FnMut(&mut Record) -> Result<()>) -> Result<()> {
        self.decode(|mut value| take(record(&mut value)?))
    }

    /// Applies `change` to each record, and passes the results to `take` in uncompressed blocks.
    fn encode(
        &self,
        mut change: impl FnMut(&mut Record) -> Result<()>,
        mut take: impl FnMut(i64, &mut Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        const BLOCK_BYTES: usize = 256 << 10;
        let writer = GenericDatumWriter::builder(&self.schema).validate(false).build()?;
        let (mut block, mut count) = (Vec::new(), 0);
        self.decode(|mut value| {
            change(record(&mut value)?)?;
            writer.write_value_ref(&mut block, &value)?;
            count += 1;
            if block.len() >= BLOCK_BYTES {
                take(std::mem::take(&mut count), &mut block)?;
                block.clear();
            }
            Ok(())
        })?;
        if count > 0 { take(count, &mut block) } else { Ok(()) }
    }

    /// Whether `copy` has this file's records as `change` makes them, however it has packed them.
    ///
    /// `normalise` takes out of the copy's records what need not be equal.
    fn is_copied_in(
        &self,
        copy: &AvroFile,
        change: impl FnMut(&mut Record) -> Result<()>,
        normalise: Option<&Change<'_>>,
    ) -> Result<bool> {
        if copy.header() != self.header() {
            return Ok(false);
        }
        let (mut wanted, mut present, mut counts) = (Md5::new(), Md5::new(), (0, 0));
        self.encode(change, |count, block| {
            wanted.update(block);
            counts.0 += count;
            Ok(())
        })?;
        let mut take = |count, block: &[u8]| {
            present.update(block);
            counts.1 += count;
            Ok(())
        };
        let read = match normalise {
            Some(normalise) => copy.encode(normalise, |count, block| take(count, block)),
            None => copy.each_block(take),
        };
        // A source that is cut between two blocks still parses, and must not replace its complete copy.
        ensure!(read.is_err() || counts.0 >= counts.1, "it has fewer records than its copy, so it has been cut short");
        Ok(read.is_ok() && wanted.finalize() == present.finalize())
    }

    /// The file with its records changed, or `None` if `copy` has those already. `change` may see them twice.
    pub fn rewrite(
        &self,
        copy: Option<&AvroFile>,
        mut change: impl FnMut(&mut Record) -> Result<()>,
        normalise: Option<&Change<'_>>,
    ) -> Result<Option<Vec<u8>>> {
        if copy.map(|copy| self.is_copied_in(copy, &mut change, normalise)).transpose()? == Some(true) {
            return Ok(None);
        }
        let (mut output, longs) = (self.header().to_vec(), GenericDatumWriter::builder(&Schema::Long).build()?);
        self.encode(change, |count, block| {
            self.codec.compress(block)?;
            longs.write_value(&mut output, count)?;
            longs.write_value(&mut output, block.len() as i64)?;
            output.append(block);
            output.extend_from_slice(self.sync());
            Ok(())
        })?;
        Ok(Some(output))
    }
}

/// Without logical types, each value comes back as the bytes that it was. Defaults are of no use to us.
fn keep_only_encoding(schema: &mut serde_json::Value) {
    match schema {
        serde_json::Value::Object(fields) => {
            fields.retain(|name, _| !["logicalType", "default", "doc"].contains(&name.as_str()));
            fields.values_mut().for_each(keep_only_encoding);
        }
        serde_json::Value::Array(items) => items.iter_mut().for_each(keep_only_encoding),
        _ => {}
    }
}

pub fn record(value: &mut Value) -> Result<&mut Record> {
    match value {
        Value::Record(fields) => Ok(fields),
        _ => bail!("it holds something else where a record belongs"),
    }
}

/// A record's schema, whose fields are found by their Iceberg ids.
#[derive(Clone, Copy)]
pub struct Fields<'a>(&'a [RecordField]);

/// A field's index in its record, and the index of null in its union.
#[derive(Clone, Copy)]
pub struct Field {
    place: usize,
    null: Option<u32>,
}

impl<'a> Fields<'a> {
    fn of(schema: &'a Schema) -> Result<Self> {
        match schema {
            Schema::Record(record) => Ok(Fields(&record.fields)),
            _ => bail!("its schema has something else where a record belongs"),
        }
    }

    pub fn optional(self, id: i64) -> Option<Field> {
        let place =
            self.0.iter().position(|field| field.custom_attributes.get("field-id").is_some_and(|it| *it == id))?;
        let null = match &self.0[place].schema {
            Schema::Union(union) => union.variants().iter().position(|variant| *variant == Schema::Null),
            _ => None,
        };
        Some(Field { place, null: null.map(|variant| variant as u32) })
    }

    pub fn required(self, id: i64) -> Result<Field> {
        self.optional(id).with_context(|| format!("its schema lacks the field {id}"))
    }

    pub fn within(self, field: Field) -> Result<Fields<'a>> {
        Fields::of(&self.0[field.place].schema)
    }
}

impl Field {
    pub fn value(self, record: &mut Record) -> &mut Value {
        match &mut record[self.place].1 {
            Value::Union(_, value) => value,
            value => value,
        }
    }

    /// `None` if it is null.
    pub fn optional_text(self, record: &mut Record) -> Result<Option<&mut String>> {
        match self.value(record) {
            Value::String(text) => Ok(Some(text)),
            Value::Null => Ok(None),
            _ => bail!("it holds something else where text belongs"),
        }
    }

    pub fn text(self, record: &mut Record) -> Result<&mut String> {
        self.optional_text(record)?.context("it lacks a path or a format")
    }

    pub fn long(self, record: &mut Record) -> Result<&mut i64> {
        match self.value(record) {
            Value::Long(number @ 0..) => Ok(number),
            _ => bail!("it holds something else where a length or a position belongs"),
        }
    }

    /// Null counts as 0.
    pub fn int(self, record: &mut Record) -> Result<i32> {
        match self.value(record) {
            Value::Int(number) => Ok(*number),
            Value::Null => Ok(0),
            _ => bail!("it holds something else where a number belongs"),
        }
    }

    pub fn clear(self, record: &mut Record) -> Result<()> {
        let null = self.null.context("a field that should be optional is not")?;
        record[self.place].1 = Value::Union(null, Value::Null.into());
        Ok(())
    }
}
