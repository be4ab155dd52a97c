mod flags;
mod generic;
mod published;
mod src_dest;

use engine::model::{Existing, OutputCodec, Placement, Sources, SrcDest, Verify};

use super::{Command, CopyCommand, parse};

/// Splits at blanks. `_` stands for a blank within an argument, and `''` for an empty argument.
fn words(line: &str) -> Vec<String> {
    line.split_whitespace().map(|word| word.replace('_', " ").replace("''", "")).collect()
}

fn copy(line: &str) -> CopyCommand {
    match parse(&words(line)) {
        Ok(Command::Copy(command)) => *command,
        other => panic!("{line}: {other:?}"),
    }
}

/// Everything in a command that differs from the defaults, or the error.
fn outcome(args: &[String]) -> String {
    let command = match parse(args) {
        Ok(Command::Copy(command)) => command,
        Ok(other) => return format!("{other:?}"),
        Err(error) => return format!("error: {error}"),
    };
    let (request, options) = (&command.request, &command.request.options);
    let switches = [
        ("async", command.detach),
        ("update", matches!(options.existing, Existing::Update | Existing::Append)),
        ("overwrite", options.existing == Existing::Overwrite),
        ("append", options.existing == Existing::Append),
        ("delete", options.delete),
        ("atomic", options.placement == Placement::Atomic),
        ("skipcrc", options.verify == Verify::Length),
        ("root", options.update_root),
        ("ignore", options.ignore_failures),
        ("verbose", options.verbose_log),
        ("direct", options.placement == Placement::Direct),
        ("move", options.delete_sources),
    ];
    let p = options.preserve;
    let preserved = [
        p.replication,
        p.block_size,
        p.owner,
        p.group,
        p.mode,
        p.checksum_type,
        p.acl,
        p.xattrs,
        p.times,
        p.erasure_coding,
    ];
    let letters: String = "rbugpcaxte".chars().zip(preserved).filter_map(|(letter, on)| on.then_some(letter)).collect();
    let range = request.snapshots.as_ref();
    let values = [
        ("p", Some(letters).filter(|letters| !letters.is_empty())),
        ("m", options.maps.map(|n| n.to_string())),
        ("bandwidth", options.bandwidth_per_map.map(|n| n.to_string())),
        ("threads", options.listing_threads.map(|n| n.to_string())),
        ("chunk", options.blocks_per_chunk.map(|n| n.to_string())),
        ("diff", range.filter(|range| !range.reverse).map(|range| format!("{}..{}", range.from, range.to))),
        ("rdiff", range.filter(|range| range.reverse).map(|range| format!("{}..{}", range.from, range.to))),
        ("filters", request.filters_file.clone()),
        ("tmp", request.atomic_parent.clone()),
        ("log", request.log_dir.clone()),
        ("xtrack", request.track_dir.clone()),
    ];
    let mut parts: Vec<_> = switches.into_iter().filter(|&(_, on)| on).map(|(name, _)| name.to_owned()).collect();
    parts.extend(values.into_iter().filter_map(|(name, value)| Some(format!("{name}={}", value?))));
    parts.extend(request.src_dest.iter().flat_map(src_dest_parts));
    parts.push(match &request.sources {
        Sources::Paths(paths) => format!("[{}] -> {}", paths.join(", "), request.target),
        Sources::ListFile(list) => format!("list {list} -> {}", request.target),
    });
    parts.join(" ")
}

fn src_dest_parts(flags: &SrcDest) -> Vec<String> {
    let switches = [
        ("appendToLast", flags.append_to_last),
        ("optional", flags.forgives_missing_manifest),
        ("replay", flags.copies_from_manifest),
        ("directories", flags.copies_directories),
        ("pending", flags.cleans_up_pending),
        ("compare", flags.is_diff),
    ];
    let values = [
        ("pattern", flags.pattern.clone()),
        ("prefixes", flags.prefixes_file.clone()),
        ("group", flags.group_by.clone()),
        ("MiB", flags.target_size.map(|bytes| (bytes >> 20).to_string())),
        ("codec", (flags.codec != OutputCodec::Keep).then(|| format!("{:?}", flags.codec))),
        ("from", flags.first_number.map(|number| number.to_string())),
        ("manifest", flags.output_manifest.clone()),
        ("previous", flags.previous_manifest.clone()),
    ];
    let switches = switches.into_iter().filter(|&(_, on)| on).map(|(name, _)| name.to_owned());
    switches.chain(values.into_iter().filter_map(|(name, value)| Some(format!("{name}={}", value?)))).collect()
}

#[test]
fn a_signed_url_is_refused_and_not_shown() {
    for (line, exit_code) in [("/s abfs://c@a/d?sig=hush", -999), ("--src=s3://b/k?X-Amz-Signature=hush --dest /t", 1)]
    {
        let error = parse(&words(line)).unwrap_err();
        assert!(error.to_string().contains("take it out") && !error.to_string().contains("hush"), "{error}");
        assert_eq!(error.exit_code(), exit_code);
    }
}

#[test]
fn fuzz_command_lines() {
    let samples = [
        "-update -m10 -pugpaxt -diff s1 s2 --max-delete 5% --max-bandwidth=2G hdfs://nn:8020/s s3a://k:x@b/t",
        "--src=s3://b/k --dest /t --groupBy .*/(a)-.* --targetSize 128 --outputCodec gz --hadoopConf k=v --dry-run",
    ];
    fuzzer::fuzz(&samples, |bytes| {
        let args = words(&String::from_utf8_lossy(bytes));
        super::without_secrets(&args);
        parse(&args).map(|_| args.len())
    });
}
