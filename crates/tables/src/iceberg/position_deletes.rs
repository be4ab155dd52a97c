//! Position deletes name their data files by path. With a stale path, the deleted rows would come back unnoticed.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use parquet::column::reader::ColumnReader;
use parquet::data_type::{ByteArray, ByteArrayType, Int64Type};
use parquet::file::properties::WriterProperties;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::file::writer::SerializedFileWriter;

use super::avro::{AvroFile, Record};
use super::paths::Paths;
use crate::refuse;

pub const PATH_COLUMN: i32 = 2_147_483_546;
const POSITION_COLUMN: i32 = 2_147_483_545;
/// Each row takes eight bytes of memory.
const MAX_ROWS: i64 = 50_000_000;
const BATCH_ROWS: usize = 8192;

/// The positions by path, which is the order that the format demands.
type Rows = BTreeMap<String, Vec<i64>>;
type Parquet = SerializedFileReader<Bytes>;

/// `None` if `copy` has the right rows already.
pub fn rewrite_parquet(content: Bytes, copy: Option<Bytes>, paths: &Paths) -> Result<Option<Vec<u8>>> {
    let file = Parquet::new(content)?;
    let rows = read(&file, |path| paths.renamed(path, false))?;
    let has_them =
        |copy| Parquet::new(copy).is_ok_and(|copy| read(&copy, str::to_owned).is_ok_and(|present| present == rows));
    if copy.is_some_and(has_them) { Ok(None) } else { write(&file, &rows).map(Some) }
}

fn read(file: &Parquet, rename: impl Fn(&str) -> String) -> Result<Rows> {
    let columns = file.metadata().file_metadata().schema_descr().columns();
    let names = Vec::from_iter(columns.iter().map(|column| column.path().string()));
    if names.iter().any(|name| name.starts_with("row.")) {
        return refuse("position deletes that hold the deleted rows cannot be rewritten");
    }
    ensure!(names == ["file_path", "pos"], "it does not have the columns of position deletes");
    let count =
        file.metadata().row_groups().iter().fold(0i64, |sum, group| sum.saturating_add(group.num_rows().max(0)));
    if count > MAX_ROWS {
        return refuse(format!("it has {count} rows, which is over the limit of {MAX_ROWS}"));
    }
    let mut rows = Rows::new();
    for index in 0..file.num_row_groups() {
        let group = file.get_row_group(index)?;
        let (
            ColumnReader::ByteArrayColumnReader(mut path_column),
            ColumnReader::Int64ColumnReader(mut position_column),
        ) = (group.get_column_reader(0)?, group.get_column_reader(1)?)
        else {
            bail!("its columns have the wrong types")
        };
        let mut left = usize::try_from(group.metadata().num_rows())?;
        while left > 0 {
            let (wanted, (mut paths, mut positions, mut levels)) = (left.min(BATCH_ROWS), Default::default());
            path_column.read_records(wanted, Some(&mut levels), None, &mut paths)?;
            position_column.read_records(wanted, Some(&mut levels), None, &mut positions)?;
            ensure!(paths.len() == wanted && positions.len() == wanted, "a row lacks its path or its position");
            let mut positions = positions.into_iter();
            for run in paths.chunk_by(|a: &ByteArray, b| a == b) {
                rows.entry(rename(run[0].as_utf8()?)).or_default().extend(positions.by_ref().take(run.len()));
            }
            left -= wanted;
        }
    }
    rows.values_mut().for_each(|positions| positions.sort_unstable());
    Ok(rows)
}

/// Keeps the original's codec, and its schema, whose field ids readers go by.
fn write(original: &Parquet, rows: &Rows) -> Result<Vec<u8>> {
    let (metadata, mut output) = (original.metadata().file_metadata(), Vec::new());
    let codec = original.metadata().row_groups().first().map(|group| group.column(0).compression());
    let properties = WriterProperties::builder()
        .set_compression(codec.unwrap_or(parquet::basic::Compression::UNCOMPRESSED))
        .set_key_value_metadata(metadata.key_value_metadata().cloned())
        .set_statistics_truncate_length(None)
        .set_column_index_truncate_length(None);
    let mut writer = SerializedFileWriter::new(
        &mut output,
        metadata.schema_descr().root_schema_ptr(),
        Arc::new(properties.build()),
    )?;
    let batches =
        || rows.iter().flat_map(|(path, positions)| positions.chunks(BATCH_ROWS).map(move |batch| (path, batch)));
    // Some writers call the columns optional.
    let levels = |column: usize, count: usize| {
        (metadata.schema_descr().column(column).max_def_level() > 0).then(|| vec![1; count])
    };
    let mut group = writer.next_row_group()?;
    let mut column = group.next_column()?.context("it has no columns")?;
    for (path, batch) in batches() {
        let paths = vec![ByteArray::from(path.as_str()); batch.len()];
        column.typed::<ByteArrayType>().write_batch(&paths, levels(0, batch.len()).as_deref(), None)?;
    }
    column.close()?;
    let mut column = group.next_column()?.context("it has no positions")?;
    for (_, batch) in batches() {
        column.typed::<Int64Type>().write_batch(batch, levels(1, batch.len()).as_deref(), None)?;
    }
    column.close()?;
    group.close()?;
    writer.close()?;
    Ok(output)
}

/// `None` if `copy` has the right rows already.
pub fn rewrite_avro(content: Bytes, copy: Option<Bytes>, paths: &Paths) -> Result<Option<Vec<u8>>> {
    let (file, copy) = (AvroFile::parse(content)?, copy.and_then(|copy| AvroFile::parse(copy).ok()));
    let [path, _] = [file.fields()?.required(PATH_COLUMN.into())?, file.fields()?.required(POSITION_COLUMN.into())?];
    // The last row's path, before and after.
    let mut last = (String::new(), String::new());
    let change = |row: &mut Record| {
        let path = path.text(row)?;
        if *path != last.0 {
            let renamed = paths.renamed(path, false);
            if *path > last.0 && renamed < last.1 {
                return refuse("the mapped paths of its position deletes would no longer be in order");
            }
            last = (path.clone(), renamed);
        }
        path.clone_from(&last.1);
        Ok(())
    };
    file.rewrite(copy.as_ref(), change, None)
}

#[cfg(test)]
mod tests {
    use parquet::schema::parser::parse_message_type;

    use super::super::paths::tests::paths;
    use super::*;

    fn file_of(rows: &[(&str, &[i64])]) -> Bytes {
        let schema = parse_message_type(
            "message table { required binary file_path (STRING) = 2147483546; required int64 pos = 2147483545; }",
        );
        let mut empty = Vec::new();
        SerializedFileWriter::new(&mut empty, schema.unwrap().into(), Default::default()).unwrap().close().unwrap();
        let rows = rows.iter().map(|(path, positions)| (path.to_string(), positions.to_vec())).collect();
        write(&Parquet::new(empty.into()).unwrap(), &rows).unwrap().into()
    }

    #[test]
    fn rows_are_sorted_again_by_their_new_paths() {
        let source = file_of(&[("s3://b/wh/db/x/a", &[1, 5]), ("s3a://cold/x/b", &[0])]);
        let copy = Bytes::from(rewrite_parquet(source.clone(), Some(source.clone()), &paths()).unwrap().unwrap());
        let file = Parquet::new(copy.clone()).unwrap();
        let rows = file.get_row_iter(None).unwrap().map(|row| row.unwrap().to_string());
        let expected = [("cold/b", 0), ("db/x/a", 1), ("db/x/a", 5)]
            .map(|(path, pos)| format!("{{file_path: \"hdfs://dr/t/{path}\", pos: {pos}}}"));
        assert_eq!(Vec::from_iter(rows), expected);
        assert_eq!(rewrite_parquet(source, Some(copy), &paths()).unwrap(), None);
    }
}
