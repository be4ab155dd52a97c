//! Keys that Hadoop has renamed and still accepts.

/// The present name of `key`, without surrounding white space.
pub(crate) fn current_name(key: &str) -> &str {
    match key.trim() {
        "dfs.block.size" => "dfs.blocksize",
        "dfs.encryption.key.provider.uri" => "hadoop.security.key.provider.path",
        "dfs.federation.nameservices" => "dfs.nameservices",
        "dfs.http.address" => "dfs.namenode.http-address",
        "dfs.https.address" => "dfs.namenode.https-address",
        "dfs.read.prefetch.size" => "dfs.client.read.prefetch.size",
        "dfs.socket.timeout" => "dfs.client.socket-timeout",
        "dfs.umaskmode" => "fs.permissions.umask-mode",
        "dfs.write.packet.size" => "dfs.client-write-packet-size",
        "fs.default.name" => "fs.defaultFS",
        "fs.s3a.server-side-encryption-algorithm" => "fs.s3a.encryption.algorithm",
        "fs.s3a.server-side-encryption.key" => "fs.s3a.encryption.key",
        "io.bytes.per.checksum" => "dfs.bytes-per-checksum",
        "job.end.notification.url" => "mapreduce.job.end-notification.url",
        "mapred.job.map.memory.mb" => "mapreduce.map.memory.mb",
        "mapred.job.name" => "mapreduce.job.name",
        "mapred.job.priority" => "mapreduce.job.priority",
        "mapred.job.queue.name" => "mapreduce.job.queuename",
        "mapred.map.child.env" => "mapreduce.map.env",
        "mapred.map.child.log.level" => "mapreduce.map.log.level",
        "mapred.map.max.attempts" => "mapreduce.map.maxattempts",
        "mapred.map.tasks" => "mapreduce.job.maps",
        "mapred.map.tasks.speculative.execution" => "mapreduce.map.speculative",
        "mapred.max.map.failures.percent" => "mapreduce.map.failures.maxpercent",
        "mapred.max.tracker.failures" => "mapreduce.job.maxtaskfailures.per.tracker",
        "mapred.submit.replication" => "mapreduce.client.submit.file.replication",
        "mapred.task.timeout" => "mapreduce.task.timeout",
        "jobclient.progress.monitor.poll.interval" => "mapreduce.client.progressmonitor.pollinterval",
        current => current,
    }
}
