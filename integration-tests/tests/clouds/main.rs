//! Jobs on GCS and Azure, against their emulators, and `--keep-attributes` on every object store.

mod attributes;
mod copies;
mod credentials;
mod fallback;
mod faults;
mod other_clients;
mod support;
