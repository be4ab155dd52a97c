<?xml version="1.0" encoding="UTF-8"?>
<!-- Every key of rdistcp's own, with its default. Editing a value here changes nothing: set a key with -D, in a
     -conf file, or in rdistcp-site.xml in the Hadoop configuration directory.
     The names are compiled into the program, which refuses any other rdistcp.* key after -D. -->
<configuration>
  <property>
    <name>rdistcp.local</name>
    <value>false</value>
    <description>Copy in the client's process, whatever mapreduce.framework.name says. The flag is --local.</description>
  </property>
  <property>
    <name>rdistcp.max.bandwidth</name>
    <value></value>
    <description>Bytes per second for the whole job, such as 200M, off, or 08:00=200M,19:00=off.
      The flag is --max-bandwidth. Unset, the ceiling is -m times -bandwidth. With --src there is none, unless --bandwidth is given.</description>
  </property>
  <property>
    <name>rdistcp.fallback</name>
    <value>true</value>
    <description>Under hadoop jar, hand a job to Apache DistCp if only Java knows one of its schemes, or if it needs
      what only the connector for GCS or Azure has. If false, such a job is refused.</description>
  </property>
  <property>
    <name>rdistcp.fallback.schemes</name>
    <value></value>
    <description>Schemes whose jobs always go to Apache DistCp, such as gs,abfs,abfss.</description>
  </property>
  <property>
    <name>rdistcp.job.name</name>
    <value></value>
    <description>The application's whole name in YARN. Unset, it is the one that the dialect's own tool gives.</description>
  </property>
  <property>
    <name>rdistcp.target.exists</name>
    <value></value>
    <description>Lays a single source out as if the target were a directory, or were missing. Unset, the target
      itself decides. DistCp.execute() sets it, since Apache's takes the target for existing.</description>
  </property>
  <property>
    <name>rdistcp.listing.copy</name>
    <value></value>
    <description>A path that gets a copy of the job's listing, as a SequenceFile.</description>
  </property>

  <property>
    <name>rdistcp.dry.run</name>
    <value>false</value>
    <description>Print what would be done, and change nothing. The flag is --dry-run.</description>
  </property>
  <property>
    <name>rdistcp.check</name>
    <value>false</value>
    <description>Compare source and target, and change nothing. The flag is --check.</description>
  </property>
  <property>
    <name>rdistcp.verify</name>
    <value>checksum</value>
    <description>checksum, or readback to compare the bytes themselves. The flag is --verify.</description>
  </property>
  <property>
    <name>rdistcp.max.delete</name>
    <value></value>
    <description>The most files to delete, such as 1000 or 5%. The flag is --max-delete.</description>
  </property>
  <property>
    <name>rdistcp.backup.dir</name>
    <value></value>
    <description>Where deleted and replaced entries go. The flag is --backup-dir.</description>
  </property>
  <property>
    <name>rdistcp.trash</name>
    <value>false</value>
    <description>Move deleted and replaced entries to Hadoop's trash. The flag is --trash.</description>
  </property>
  <property>
    <name>rdistcp.allow.empty</name>
    <value>false</value>
    <description>A job that selects no file succeeds. A missing source still fails. The flag is --allow-empty.</description>
  </property>
  <property>
    <name>rdistcp.include</name>
    <value></value>
    <description>Take only the files that match one of these patterns, one on each line, as in a .gitignore. The flag is --include.</description>
  </property>
  <property>
    <name>rdistcp.exclude</name>
    <value></value>
    <description>Leave out what matches one of these patterns. It beats rdistcp.include. The flag is --exclude.</description>
  </property>
  <property>
    <name>rdistcp.preserve.policies</name>
    <value>false</value>
    <description>Copy and check storage policies and quotas. The flag is --preserve-policies.</description>
  </property>
  <property>
    <name>rdistcp.json</name>
    <value>false</value>
    <description>Print the report's summary to standard output. The flag is --json.</description>
  </property>
  <property>
    <name>rdistcp.verbose</name>
    <value>false</value>
    <description>Print each file's decision. The flag is --verbose.</description>
  </property>
  <property>
    <name>rdistcp.quiet</name>
    <value>false</value>
    <description>Log nothing unless the job fails. The flag is --quiet.</description>
  </property>
  <property>
    <name>rdistcp.report</name>
    <value></value>
    <description>A local file or a URI that gets a line of JSON for each file, or - for standard output. A .html file gets the status page. The flag is --report.</description>
  </property>
  <property>
    <name>rdistcp.retry.from</name>
    <value></value>
    <description>A report whose copied files are copied again only if they differ. The flag is --retry-from.</description>
  </property>
  <property>
    <name>rdistcp.keep.attributes</name>
    <value>false</value>
    <description>Store what -p names in a bucket, or restore it from one. The flag is --keep-attributes.</description>
  </property>
  <property>
    <name>rdistcp.live</name>
    <value>false</value>
    <description>Take vanished and open files as normal, and leave out the work directories of jobs. The flag is --live.</description>
  </property>
  <property>
    <name>rdistcp.state</name>
    <value></value>
    <description>A directory that remembers which files are equal. The flag is --state.</description>
  </property>
  <property>
    <name>rdistcp.tables</name>
    <value>false</value>
    <description>Copy Iceberg and Delta tables as tables. The flag is --tables.</description>
  </property>
  <property>
    <name>rdistcp.table.metadata</name>
    <value></value>
    <description>Current metadata files of Iceberg tables, one on each line. The flag is --table-metadata.</description>
  </property>
  <property>
    <name>rdistcp.table.prefix</name>
    <value></value>
    <description>Mappings of Iceberg paths as OLD=NEW, one on each line. The flag is --table-prefix.</description>
  </property>
  <property>
    <name>rdistcp.mirror</name>
    <value>false</value>
    <description>Copy, and then follow the source until stopped. The flag is --mirror.</description>
  </property>
  <property>
    <name>rdistcp.mirror.events</name>
    <value>true</value>
    <description>Whether a mirror reads the NameNode's events where it may. Otherwise it compares at intervals.</description>
  </property>
  <property>
    <name>rdistcp.mirror.interval.seconds</name>
    <value>30</value>
    <description>The time between two comparisons of a mirror that has no events, and between two checks of an open file.</description>
  </property>
  <property>
    <name>rdistcp.mirror.full.comparison.seconds</name>
    <value>86400</value>
    <description>The time between two full comparisons of a mirror that has events. They find changes to the target.</description>
  </property>
  <property>
    <name>rdistcp.mirror.backlog.paths</name>
    <value>50000</value>
    <description>Changed paths that a mirror holds one by one. With more, it compares their directories.</description>
  </property>
  <property>
    <name>rdistcp.newer.than</name>
    <value></value>
    <description>Take only files modified since a time or within an age. The flag is --newer-than.</description>
  </property>
  <property>
    <name>rdistcp.older.than</name>
    <value></value>
    <description>Take only files modified before a time, or longer ago than an age. The flag is --older-than.</description>
  </property>
  <property>
    <name>rdistcp.min.size</name>
    <value></value>
    <description>Take only files of at least this size. The flag is --min-size.</description>
  </property>
  <property>
    <name>rdistcp.max.size</name>
    <value></value>
    <description>Take only files of at most this size. The flag is --max-size.</description>
  </property>

  <property>
    <name>rdistcp.container.work.files</name>
    <value>4000</value>
    <description>The master asks for one worker container for this many files left to do. See also rdistcp.container.work.bytes.</description>
  </property>
  <property>
    <name>rdistcp.container.work.bytes</name>
    <value>1g</value>
    <description>The master asks for one worker container for this many bytes left to do. Of this key and
      rdistcp.container.work.files, the one that gives more counts. It stops at -m containers, its own included,
      and at rdistcp.node.workers.</description>
  </property>
  <property>
    <name>rdistcp.node.workers</name>
    <value>2</value>
    <description>The master asks for at most this many worker containers for each node of the cluster.</description>
  </property>
  <property>
    <name>rdistcp.worker.small.files</name>
    <value>64</value>
    <description>Files under 8 MiB that one worker copies or compares at once, up to 1024. Unless it is set, it grows with the round trip, up to 384.</description>
  </property>
  <property>
    <name>rdistcp.job.small.files</name>
    <value>1024</value>
    <description>Small files in transit in the whole job, shared among its workers. This bounds its load on a NameNode. No more workers than this copy small files at a time.</description>
  </property>
  <property>
    <name>rdistcp.worker.streams</name>
    <value>4</value>
    <description>Larger files that one worker copies at once, up to 1024. In local mode the default is -m (at most 64), or 8 without it. Unless it is set, it grows with the round trip.</description>
  </property>
  <property>
    <name>rdistcp.split.entries</name>
    <value>500</value>
    <description>The most entries that a worker is given at a time. At most 10000.</description>
  </property>
  <property>
    <name>rdistcp.large.from.bytes</name>
    <value>8m</value>
    <description>A file of this size or more takes a stream of its own. Smaller ones go many at a time.</description>
  </property>
  <property>
    <name>rdistcp.resume.from.bytes</name>
    <value>256m</value>
    <description>If the copy of a file of this size or more fails, the part that was sent is kept for the next attempt.</description>
  </property>
  <property>
    <name>rdistcp.divide.from.bytes</name>
    <value>1g</value>
    <description>A file of this size or more is copied in ranges of about a quarter of this size, which are then joined. Unless the key is set, it is 256m where the round trip takes 10 ms or more.</description>
  </property>
  <property>
    <name>rdistcp.ec.streams</name>
    <value>16</value>
    <description>Erasure-coded files of over 256 KiB that one worker reads at once, and as many that it writes.</description>
  </property>

  <property>
    <name>rdistcp.worker.lease.ms</name>
    <value>30000</value>
    <description>A worker that has been silent for this long is given up, and its work is redone. A job whose
      heartbeat has been silent for this long counts as dead. At least 2000.</description>
  </property>
  <property>
    <name>rdistcp.rpc.patience.ms</name>
    <value>180000</value>
    <description>How long a call is retried when a NameNode that has answered before is away or in
      standby. One that has never answered gets two seconds, and such an HA pair a minute. A ResourceManager gets
      yarn.resourcemanager.connect.max-wait.ms if that is set, else this if it is set, else 15 minutes.</description>
  </property>
  <property>
    <name>rdistcp.hdfs.list.locations</name>
    <value>true</value>
    <description>On a cluster without block tokens, compare files by the block locations in listings, where their
      mode lets the user read them. A file that is copied is always opened through the NameNode.</description>
  </property>
  <property>
    <name>rdistcp.webhdfs.timeout.ms</name>
    <value>180000</value>
    <description>How long a WebHDFS request may go without progress.</description>
  </property>

  <property>
    <name>rdistcp.kerberos.keytab</name>
    <value></value>
    <description>Under hadoop jar, a keytab on the client to log in with, in place of the ticket cache.</description>
  </property>
  <property>
    <name>rdistcp.kerberos.principal</name>
    <value></value>
    <description>The principal in that keytab. _HOST stands for the client's host name.</description>
  </property>
  <property>
    <name>rdistcp.tls.ca.file</name>
    <value></value>
    <description>A PEM file on the client with certificates to trust for swebhdfs and key servers,
      beside the system's.</description>
  </property>
  <property>
    <name>rdistcp.tls.ca.pem</name>
    <value></value>
    <description>The certificates of rdistcp.tls.ca.file, given as text.</description>
  </property>
  <property>
    <name>rdistcp.log.level</name>
    <value></value>
    <description>error, warn, info or debug. Without it, containers log at info, and the client shows only its console
      lines. debug adds the decision on each file.</description>
  </property>
  <property>
    <name>rdistcp.status.page</name>
    <value>true</value>
    <description>Whether the master serves its status page, JSON and metrics.</description>
  </property>
  <property>
    <name>rdistcp.status.names</name>
    <value></value>
    <description>Whether the status page and its JSON show file names and error messages. Unset, they do so for the job's owner and for
      mapreduce.job.acl-view-job. True shows them to all who come through YARN's proxy.</description>
  </property>
  <property>
    <name>rdistcp.native.dir</name>
    <value></value>
    <description>The first place where the launcher tries to unpack its library, for hosts whose temporary
      directory is mounted noexec. It is not read from -conf files.</description>
  </property>
  <property>
    <name>rdistcp.apache.distcp.jar</name>
    <value></value>
    <description>Apache's hadoop-distcp jar, for the fallback and for custom listings.
      Unset, it is looked for in share/hadoop/tools/lib.</description>
  </property>

  <property>
    <name>rdistcp.s3.access.key</name>
    <value></value>
    <description>The access key for s3, s3a and s3n. The flag is --s3Key. It beats every Hadoop key and provider.
      Each rdistcp.s3.* and rdistcp.oss.* key can be set for one bucket, as in rdistcp.s3.bucket.NAME.access.key.</description>
  </property>
  <property>
    <name>rdistcp.s3.secret.key</name>
    <value></value>
    <description>Its secret. The flag is --s3Secret.</description>
  </property>
  <property>
    <name>rdistcp.s3.endpoint</name>
    <value></value>
    <description>A host or a URL. The flag is --s3Endpoint.</description>
  </property>
  <property>
    <name>rdistcp.s3.storage.class</name>
    <value></value>
    <description>Any of S3's classes. The flag is --storageClass.</description>
  </property>
  <property>
    <name>rdistcp.s3.encryption</name>
    <value></value>
    <description>AES256, SSE-KMS, DSSE-KMS or SSE-C. --s3ServerSideEncryption sets AES256.</description>
  </property>
  <property>
    <name>rdistcp.s3.multipart.enabled</name>
    <value>true</value>
    <description>If false, each object goes in one request. --disableMultipartUpload sets that.</description>
  </property>
  <property>
    <name>rdistcp.s3.multipart.size</name>
    <value></value>
    <description>The size of a part, up to 5g. The flag is --multipartUploadChunkSize.</description>
  </property>
  <property>
    <name>rdistcp.s3.multipart.default.size</name>
    <value></value>
    <description>The size of a part if no other key gives one. Unset, it is 64m, and 16m with --src.</description>
  </property>
  <property>
    <name>rdistcp.s3.checksum</name>
    <value></value>
    <description>What the store checks each upload against: crc32c or md5. Unset, it is crc32c until a server other
      than AWS rejects or ignores that.</description>
  </property>
  <property>
    <name>rdistcp.s3.copy.on.server</name>
    <value>true</value>
    <description>Let the server copy between buckets that have the same endpoint and keys.</description>
  </property>
  <property>
    <name>rdistcp.s3.timeout.ms</name>
    <value>200000</value>
    <description>How long a request may go without progress.</description>
  </property>
  <property>
    <name>rdistcp.s3.metadata.endpoint</name>
    <value></value>
    <description>Where to ask for an instance's keys and region, or off. Unset, it is EC2's address, or what
      AWS_EC2_METADATA_SERVICE_ENDPOINT and AWS_EC2_METADATA_DISABLED say.</description>
  </property>
  <property>
    <name>rdistcp.oss.access.key</name>
    <value></value>
    <description>The AccessKey ID for oss. The flag is --ossKey.</description>
  </property>
  <property>
    <name>rdistcp.oss.secret.key</name>
    <value></value>
    <description>Its secret. The flag is --ossSecret.</description>
  </property>
  <property>
    <name>rdistcp.oss.endpoint</name>
    <value></value>
    <description>A host or a URL. The flag is --ossEndPoint.</description>
  </property>
  <property>
    <name>rdistcp.oss.storage.class</name>
    <value></value>
    <description>standard, ia or archive. The flags are --policy, --ia and --archive.</description>
  </property>
  <property>
    <name>rdistcp.oss.encryption</name>
    <value></value>
    <description>AES256, the only kind that works through OSS's S3 interface.</description>
  </property>
  <property>
    <name>rdistcp.oss.multipart.enabled</name>
    <value>true</value>
    <description>If false, each object goes in one request, of at most 5 GiB.</description>
  </property>
  <property>
    <name>rdistcp.oss.multipart.size</name>
    <value>64m</value>
    <description>The size of a part that the server copies. Uploaded parts are cut to 16m.</description>
  </property>
  <property>
    <name>rdistcp.oss.checksum</name>
    <value>md5</value>
    <description>As rdistcp.s3.checksum.</description>
  </property>
  <property>
    <name>rdistcp.oss.copy.on.server</name>
    <value>true</value>
    <description>As rdistcp.s3.copy.on.server.</description>
  </property>
  <property>
    <name>rdistcp.oss.timeout.ms</name>
    <value>200000</value>
    <description>As rdistcp.s3.timeout.ms.</description>
  </property>
  <property>
    <name>rdistcp.oss.metadata.endpoint</name>
    <value></value>
    <description>Where to ask for an ECS role's keys, or off. Unset, it is Alibaba's address if
      fs.oss.provider.endpoint is ECS_ROLE, and else none.</description>
  </property>
  <!-- The client sets rdistcp.env.*, rdistcp.keystore.* and rdistcp.tls.jvm.pem itself, to pass variables, keystore entries and the JVM's certificates to containers. -->

  <property>
    <name>rdistcp.gs.metadata.endpoint</name>
    <value></value>
    <description>The host and port to ask for the token of a machine's service account, or off. Unset, it is
      metadata.google.internal.</description>
  </property>
  <property>
    <name>rdistcp.gs.part.size</name>
    <value>16m</value>
    <description>A larger file goes to GCS in parts of this size, which are held in memory. From 1m to 128m.</description>
  </property>
  <property>
    <name>rdistcp.gs.timeout.ms</name>
    <value>200000</value>
    <description>How long a request to GCS may make no progress.</description>
  </property>

  <property>
    <name>rdistcp.azure.endpoint</name>
    <value></value>
    <description>The URL of an account's blob service, in which {account} stands for its name. Unset, it is the URI's
      host over https, with blob in place of dfs.</description>
  </property>
  <property>
    <name>rdistcp.azure.metadata.endpoint</name>
    <value></value>
    <description>The URL to ask for the token of a managed identity, or off. It beats
      fs.azure.account.oauth2.msi.endpoint.</description>
  </property>
  <property>
    <name>rdistcp.azure.part.size</name>
    <value>16m</value>
    <description>A larger file goes to Azure in blocks of this size, which are held in memory. From 1m to 128m.</description>
  </property>
  <property>
    <name>rdistcp.azure.timeout.ms</name>
    <value>200000</value>
    <description>How long a request to Azure may make no progress.</description>
  </property>
</configuration>
