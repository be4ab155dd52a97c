//! `--tables`, on tables that pyiceberg, deltalake and Spark write, and that they and DuckDB read.

mod copies;
mod live;
mod refusals;
mod support;
