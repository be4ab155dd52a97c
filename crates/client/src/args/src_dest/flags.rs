//! The flags of every release of both tools.

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Takes {
    /// Nothing, or `true` or `false`.
    Boolean,
    Value,
    /// A value that no message may show.
    Secret,
}

pub struct Flag {
    pub name: &'static str,
    pub takes: Takes,
}

const fn switch(name: &'static str) -> Flag {
    Flag { name, takes: Takes::Boolean }
}

const fn value(name: &'static str) -> Flag {
    Flag { name, takes: Takes::Value }
}

const fn secret(name: &'static str) -> Flag {
    Flag { name, takes: Takes::Secret }
}

pub const FLAGS: &[Flag] = &[
    // From S3DistCp.
    value("src"),
    value("dest"),
    value("srcPattern"),
    value("srcPrefixesFile"),
    value("groupBy"),
    value("targetSize"),
    switch("appendToLastFile"),
    value("outputCodec"),
    switch("deleteOnSuccess"),
    value("outputManifest"),
    value("previousManifest"),
    switch("requirePreviousManifest"),
    switch("copyFromManifest"),
    switch("numberFiles"),
    value("startingIndex"),
    switch("disableMultipartUpload"),
    value("multipartUploadChunkSize"),
    value("s3Endpoint"),
    switch("s3ServerSideEncryption"),
    value("storageClass"),
    value("filesPerMapper"),
    value("tmpDir"),
    // From Jindo DistCp.
    value("parallelism"),
    value("queue"),
    value("bandwidth"),
    secret("hadoopConf"),
    secret("s3Key"),
    secret("s3Secret"),
    secret("ossKey"),
    secret("ossSecret"),
    value("ossEndPoint"),
    secret("cosKey"),
    secret("cosSecret"),
    value("cosEndPoint"),
    secret("obsKey"),
    secret("obsSecret"),
    value("obsEndPoint"),
    switch("archive"),
    switch("ia"),
    value("policy"),
    switch("enableBatch"),
    value("perNum"),
    value("byte"),
    value("jobBatch"),
    value("taskBatch"),
    switch("enableBalancePlan"),
    switch("enableDynamicPlan"),
    switch("enableTransaction"),
    value("tmp"),
    switch("diff"),
    switch("update"),
    switch("overwrite"),
    switch("disableChecksum"),
    value("filters"),
    switch("ignore"),
    switch("cleanUpPending"),
    switch("preserveMeta"),
    switch("syncSourceDelete"),
    switch("enableCMS"),
];

/// Jindo's manual writes these with one dash.
const ONE_DASH: [&str; 2] = ["filters", "tmp"];

/// The flag that a token names, in any letter case, and the value after its `=`.
pub fn recognize(token: &str) -> Option<(&'static Flag, Option<&str>)> {
    let (spelling, attached) = token.split_once('=').map_or((token, None), |(name, value)| (name, Some(value)));
    let name = spelling.strip_prefix("--").or(spelling.strip_prefix('-').filter(|name| ONE_DASH.contains(name)))?;
    let name = if name.eq_ignore_ascii_case("codec") { "outputCodec" } else { name };
    Some((FLAGS.iter().find(|flag| flag.name.eq_ignore_ascii_case(name))?, attached))
}
