use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;

use hadoop_conf::Configuration;
use tempfile::TempDir;

use super::*;
use crate::{ErrorKind, Flow, read_all, write_all};

const HADOOP_CRCS: &str = "crc\0\0\0\x02\0sums";

struct Scene {
    home: TempDir,
    store: Arc<dyn Store>,
}

impl Scene {
    fn new(files: &[(&str, &str)], links: &[(&str, &str)]) -> Self {
        let store = Arc::new(LocalStore::new(Umask::from_conf(&Configuration::default()).unwrap()));
        let scene = Scene { home: TempDir::new().unwrap(), store };
        let with_parent = |name| {
            let path = PathBuf::from(scene.at(name));
            fs::create_dir_all(path.parent().unwrap()).map(|()| path).unwrap()
        };
        files.iter().for_each(|(name, content)| fs::write(with_parent(name), content).unwrap());
        links.iter().for_each(|(name, target)| symlink(target, with_parent(name)).unwrap());
        scene
    }

    fn without_links_below(self, root: &str) -> Self {
        Scene { store: self.store.without_links_below(&self.at(root)).unwrap(), ..self }
    }

    fn at(&self, name: &str) -> String {
        format!("{}/{name}", self.home.path().display())
    }

    fn file_system(&self) -> &dyn FileSystem {
        self.store.file_system().unwrap()
    }

    fn content(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.at(name)).ok()
    }

    async fn write(&self, name: &str) -> Result<()> {
        write_all(&*self.store, &self.at(name), &NewFile { overwrite: true, ..NewFile::default() }, "new".into()).await
    }

    /// The names of the entries, and the unusable ones with their reasons.
    async fn list(&self, name: &str) -> (Vec<String>, Vec<String>) {
        let page = self.store.list(&self.at(name), ListOptions::default()).await.unwrap();
        let unusable = page.unusable.iter().map(|(name, reason)| format!("{name}: {reason}")).collect();
        (page.entries.into_iter().map(|(name, _)| name).collect(), unusable)
    }
}

fn kind<T>(result: Result<T>) -> Option<ErrorKind> {
    result.err().map(|error| error.kind)
}

#[tokio::test]
async fn nothing_lies_below_a_link_that_is_not_followed() {
    let scene =
        Scene::new(&[("out/d/f", "kept"), ("t/own", "")], &[("t/link", "../out"), ("t/deep/link", "../../out")])
            .without_links_below("t");
    let (store, file_system) = (&scene.store, scene.file_system());
    for link in ["t/link", "t/deep/link"] {
        let (directory, file) = (scene.at(&format!("{link}/d")), scene.at(&format!("{link}/d/f")));
        assert_eq!(store.stat(&file).await.unwrap(), None);
        assert_eq!(store.stat_many(&scene.at(link), &["d"], false).await.unwrap(), [None]);
        for failed in [
            kind(store.list(&scene.at(link), ListOptions::default()).await),
            kind(store.list(&directory, ListOptions::default()).await),
            kind(store.open(&file, &Status::default(), 0..1).await),
            kind(scene.write(&format!("{link}/d/f")).await),
            kind(store.make_directory(&format!("{directory}/new"), None).await),
            kind(file_system.rename(&file, &scene.at("t/moved"), false).await),
            kind(file_system.rename(&scene.at("t/own"), &file, true).await),
            kind(file_system.append(&file).await),
            kind(file_system.set_attribute(&file, Attribute::Mode(0)).await),
        ] {
            assert_eq!(failed, Some(ErrorKind::NotADirectory));
        }
        store.delete(&directory, Kind::Directory).await.unwrap();
        assert!(store.canonical(&Uri::local(&file)).await.unwrap().path.ends_with("/link/d/f"));
    }
    assert_eq!(scene.content("out/d/f").unwrap(), "kept");
}

#[tokio::test]
async fn a_link_that_is_not_followed_is_a_file_that_can_only_be_replaced_moved_or_deleted() {
    let links = [("t/d", "../out"), ("t/f", "../out/f"), ("t/g", "../out/f"), ("t/self", "self"), ("t/up", "..")];
    let scene = Scene::new(&[("out/f", "kept")], &links).without_links_below("t");
    let (store, file_system) = (&scene.store, scene.file_system());
    let page = store.list(&scene.at("t"), ListOptions::default()).await.unwrap();
    assert_eq!(page.entries.len(), links.len());
    for (name, status) in page.entries {
        let path = scene.at(&format!("t/{name}"));
        assert_eq!((status.is_directory, status.len), (false, Status::LINK_LEN));
        assert!(store.stat(&path).await.unwrap().unwrap().is_same_version(&status));
        assert_eq!(kind(store.make_directory(&path, None).await), Some(ErrorKind::AlreadyExists));
        for failed in [
            kind(store.open(&path, &status, 0..1).await),
            kind(file_system.append(&path).await),
            kind(file_system.set_attribute(&path, Attribute::Mode(0)).await),
            kind(file_system.set_attribute(&path, Attribute::Times { modified: 1, accessed: 1 }).await),
            kind(file_system.set_attribute(&path, Attribute::Owner { owner: Some("1"), group: None }).await),
        ] {
            assert_eq!(failed, Some(ErrorKind::Refused));
        }
    }
    scene.write("t/f").await.unwrap();
    file_system.rename(&scene.at("t/f"), &scene.at("t/g"), true).await.unwrap();
    file_system.rename(&scene.at("t/d"), &scene.at("t/e"), false).await.unwrap();
    store.delete(&scene.at("t/e"), Kind::Directory).await.unwrap();
    assert_eq!(scene.list("t").await.0, ["g", "self", "up"]);
    assert_eq!([scene.content("t/g").unwrap(), scene.content("out/f").unwrap()], ["new", "kept"]);
}

#[tokio::test]
async fn the_root_its_ancestors_and_its_siblings_may_be_links() {
    let links = [("above", "real"), ("real/t", "v1"), ("real/t2", "v1")];
    let scene = Scene::new(&[("real/v1/f", "old")], &links).without_links_below("above/t");
    assert!(scene.store.stat(&scene.at("above/t")).await.unwrap().unwrap().is_directory);
    scene.store.make_directory(&scene.at("above/t"), None).await.unwrap();
    scene.write("above/t/g").await.unwrap();
    assert_eq!(scene.list("above/t").await.0, ["f", "g"]);
    assert_eq!(scene.list("above/t2").await.0, ["f", "g"]);
}

#[tokio::test]
async fn a_bad_name_or_a_loop_spoils_only_itself() {
    let links = [
        ("s/d/here", "."),
        ("s/d/up", ".."),
        ("s/d/top", "/"),
        ("s/d/self", "self"),
        ("s/d/one", "two"),
        ("s/d/two", "one"),
        ("s/d/beside", "../e"),
        ("s/d/dangling", "nowhere"),
    ];
    let scene = Scene::new(&[("s/d/f", ""), ("s/e/f", "")], &links);
    fs::write(scene.home.path().join(OsStr::from_bytes(b"s/d/\xff\xc3\xa9")), "").unwrap();
    let (names, mut unusable) = scene.list("s/d").await;
    assert_eq!(names, ["beside", "dangling", "f"]);
    assert!(unusable.pop().unwrap().starts_with("\\xffé: its name is not UTF-8"));
    let loops = Vec::from_iter(unusable.iter().filter_map(|line| Some(line.split_once(": it is a loop")?.0)));
    assert_eq!(loops, ["here", "one", "self", "top", "two", "up"]);

    let found = scene.store.stat_many(&scene.at("s/d"), &["self", &"long".repeat(100), "f"], false).await.unwrap();
    assert_eq!(Vec::from_iter(found.iter().map(Option::is_some)), [true, false, true]);
}

#[tokio::test]
async fn a_loop_through_other_trees_is_named_where_it_closes() {
    let scene = Scene::new(&[("c/f", "")], &[("s/a/next", "../../b"), ("b/next", "../c"), ("c/next", "../s/a")]);
    assert_eq!(scene.list("s/a/next").await.0, ["next"]);
    let (names, unusable) = scene.list("s/a/next/next").await;
    assert_eq!(names, ["f"]);
    assert!(unusable[0].starts_with("next: it is a loop") && unusable[0].ends_with("/s/a"), "{unusable:?}");
}

#[tokio::test]
async fn only_a_file_with_the_header_is_hidden_and_removed_as_a_checksum_file() {
    for (crcs, is_hadoops) in [(HADOOP_CRCS, true), ("crc of my own", false), ("", false)] {
        let names = ["appended", "deleted", "moved", "overwritten", "replaced"];
        let crc_files = names.map(|name| format!(".{name}.crc"));
        let files = names.iter().map(|&name| (name, "old")).chain(crc_files.iter().map(|name| (name.as_str(), crcs)));
        let scene = Scene::new(&Vec::from_iter(files), &[]);
        assert_eq!(scene.list("").await.0.len(), if is_hadoops { 5 } else { 10 });

        scene.file_system().append(&scene.at("appended")).await.unwrap();
        scene.store.delete(&scene.at("deleted"), Kind::File).await.unwrap();
        scene.write("overwritten").await.unwrap();
        scene.file_system().rename(&scene.at("moved"), &scene.at("replaced"), true).await.unwrap();
        for name in crc_files {
            assert_eq!(scene.content(&name).as_deref(), (!is_hadoops).then_some(crcs), "{name}");
        }
    }
}

#[tokio::test]
async fn a_checksum_file_beside_no_file_is_a_file_like_any_other() {
    let scene = Scene::new(&[(".d.crc", HADOOP_CRCS), (".gone.crc", HADOOP_CRCS), ("d/f", "")], &[]);
    assert_eq!(scene.list("").await.0, [".d.crc", ".gone.crc", "d"]);
    for name in ["d", "gone"] {
        scene.store.delete(&scene.at(name), Kind::Directory).await.unwrap();
    }
    assert_eq!(scene.list("").await.0, [".d.crc", ".gone.crc"]);
}

#[tokio::test]
async fn an_abandoned_file_is_extended() {
    let scene = Scene::new(&[], &[]);
    let (file_system, path) = (scene.file_system(), scene.at("f"));
    let mut writer = scene.store.create(&path, &NewFile::default()).await.unwrap();
    assert_eq!(writer.write(bytes::Bytes::from("begun").into()).await.unwrap(), Flow::Continue);
    drop(writer);
    file_system.force_close(&path).await.unwrap();
    let mut writer = file_system.append(&path).await.unwrap();
    assert_eq!(writer.status().len, 5);
    assert_eq!(writer.write(bytes::Bytes::from(" and ended").into()).await.unwrap(), Flow::Continue);
    writer.close().await.unwrap();
    file_system.sync(&path).await.unwrap();
    assert_eq!(read_all(&*scene.store, &path, 100).await.unwrap(), b"begun and ended");
    assert_eq!(kind(file_system.append(&scene.at("missing")).await), Some(ErrorKind::NotFound));
}
