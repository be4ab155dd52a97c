//! On a cluster of many hosts, a large file goes back to the master, which gives it to a worker near its blocks.

use std::collections::BTreeMap;
use std::ops::Range;

use store::Host;

use super::copy::FileCopy;
use crate::model::Located;

/// Bounds the master's memory for a file whose blocks lie all over the cluster.
const MAX_HOSTS: usize = 4;

type Blocks = [(Range<u64>, Vec<Host>)];

/// Returns true if the file goes back to the master. `-m` also needs that, to spread the large files of one split.
pub async fn pass_on(copy: &FileCopy<'_>) -> bool {
    let (pair, tuning) = (&copy.files.pair, &copy.files.worker.spec.tuning);
    if !copy.task.may_pass_on || pair.source.len < tuning.large_from_bytes || copy.original().is_some() {
        return false;
    }
    let blocks_on = holders(&blocks(copy).await, 0..pair.source.len);
    let is_of_use = !blocks_on.is_empty() || tuning.spread > 1;
    copy.task.report.lock().located.extend(is_of_use.then(|| Located { item: pair.item.clone(), blocks_on }));
    is_of_use
}

/// The source's blocks with their hosts. An error gives none, and the copy will meet and report it.
pub async fn blocks(copy: &FileCopy<'_>) -> Vec<(Range<u64>, Vec<Host>)> {
    let (source, len) = (&copy.files.source, copy.files.pair.source.len);
    match copy.files.worker.has_other_hosts {
        true => source.store.block_hosts(source.path(), len).await.unwrap_or_default(),
        false => Vec::new(),
    }
}

/// The hosts that hold the most of a range, or nearly as much.
pub fn holders(blocks: &Blocks, range: Range<u64>) -> Vec<Host> {
    let mut bytes_on = BTreeMap::<&Host, u64>::new();
    let from = blocks.partition_point(|(block, _)| block.end <= range.start);
    for (block, hosts) in blocks[from..].iter().take_while(|(block, _)| block.start < range.end) {
        let overlap = block.end.min(range.end) - block.start.max(range.start);
        hosts.iter().for_each(|host| *bytes_on.entry(host).or_default() += overlap);
    }
    let mut best_first = Vec::from_iter(bytes_on);
    best_first.sort_by_key(|&(_, bytes)| std::cmp::Reverse(bytes));
    let enough = best_first.first().map_or(0, |(_, most)| most - most / 4);
    best_first.into_iter().take(MAX_HOSTS).filter(|&(_, bytes)| bytes >= enough).map(|(host, _)| host.clone()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_belongs_to_the_hosts_with_most_of_its_bytes() {
        let on = |names: &str| names.chars().map(|name| Host { name: name.into(), rack: String::new() }).collect();
        let blocks: [(_, Vec<Host>); 3] = [(0..100, on("ab")), (100..200, on("bc")), (200..210, on("cd"))];
        assert_eq!(holders(&blocks, 0..210), on("b"));
        assert_eq!(holders(&blocks, 100..210), on("cb"));
        assert_eq!(holders(&blocks, 200..210), on("cd"));
        assert_eq!(holders(&[], 0..210), on(""));
    }
}
