use std::fs;

use hadoop_conf::Loader;

/// Loads a directory of these files. Returns `key=value` lines, or the error without the directory's name.
fn load(files: &[(&str, &str)], overrides: &[(&str, &str)]) -> Result<Vec<String>, String> {
    let dir = tempfile::tempdir().unwrap();
    for (name, content) in files {
        let path = dir.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    let mut loader = Loader::default();
    for (key, value) in overrides {
        loader.set(key, value);
    }
    loader.add_dir(dir.path());
    match loader.resolve() {
        Ok(conf) => Ok(conf.iter().map(|(key, value)| format!("{key}={value}")).collect()),
        Err(error) => Err(error.to_string().replace(&format!("{}/", dir.path().display()), "")),
    }
}

fn site(body: &str) -> String {
    format!("<configuration xmlns:xi='http://www.w3.org/2001/XInclude'>\n{body}\n</configuration>\n")
}

fn refusal(core_site: &str) -> String {
    load(&[("core-site.xml", core_site)], &[]).unwrap_err()
}

#[test]
fn later_files_win_unless_final_and_overrides_beat_all() {
    let core = site(
        "<property name='a' value='core'/><property name='b' value='core' final='true'/>
         <property name='c' value='core' final='true'/><property name='d' value='core'/>
         <property name='dfs.block.size' value='1m' final='true'/>",
    );
    let hdfs = site(
        "<property name='a' value='hdfs'/><property name='b' value='hdfs'/><property name='d' value=''/>
         <property name='dfs.blocksize' value='2m'/><property name='e' value='${c}/${dfs.block.size}'/>",
    );
    assert_eq!(
        load(&[("core-site.xml", &core), ("hdfs-site.xml", &hdfs)], &[("c", "mine")]).unwrap(),
        ["a=hdfs", "b=core", "c=mine", "d=core", "dfs.blocksize=1m", "e=mine/1m"]
    );
}

#[test]
fn a_bom_crlf_and_leading_blank_lines_change_nothing() {
    let body = "<property>\n<name> k </name>\n<value>a &amp;\n<!-- note -->&#98;<![CDATA[<c>]]></value>\n</property>";
    let clean = format!("<?xml version='1.0'?>\n<?xml-stylesheet href='c.xsl'?>\n{}", site(body));
    let untidy = format!("\u{feff}\n\n{clean}\n").replace('\n', "\r\n");
    for text in [clean, untidy] {
        assert_eq!(load(&[("core-site.xml", &text)], &[]).unwrap(), ["k=a &\nb<c>"]);
    }
}

#[test]
fn includes_are_relative_to_the_including_file() {
    let core = site(
        "<xi:include href='more/a.xml'><xi:fallback><property name='unused' value='1'/></xi:fallback></xi:include>
         <xi:include href='gone.xml'><xi:fallback><property name='fallback' value='1'/></xi:fallback></xi:include>",
    );
    let first = site("<xi:include href='b.xml'/>");
    let files = [("core-site.xml", &*core), ("more/a.xml", &first), ("more/b.xml", "<property name='b' value='2'/>")];
    assert_eq!(load(&files, &[]).unwrap(), ["b=2", "fallback=1"]);
}

#[test]
fn errors_name_file_and_line() {
    for (text, start) in [
        (site("<property>\n<name>k</nam>"), "core-site.xml, line 3: "),
        (format!("\u{feff}\r\n{}", site("<value>a&b;</value>")), "core-site.xml, line 3: unknown entity"),
        ("<configuration>\n<property>".to_owned(), "core-site.xml, line 2: <property> is never closed"),
        (String::new(), "core-site.xml, line 1: there is no <configuration>"),
        ("key=value".to_owned(), "core-site.xml, line 1: there is text outside"),
        ("<html/>".to_owned(), "core-site.xml, line 1: the root is <html>"),
        (site("<xi:include href='gone.xml'/>"), "core-site.xml, line 2: cannot include gone.xml: No such file"),
        (
            site("<property name='a' value='${b}'/><property name='b' value='${a}'/>"),
            "core-site.xml, line 2: cannot expand a: ",
        ),
    ] {
        let message = refusal(&text);
        assert!(message.starts_with(start), "{message}");
    }
}

#[test]
fn limits_are_enforced() {
    assert!(refusal(&site("<xi:include href='core-site.xml'/>")).contains("cycle"));
    assert!(refusal(&"<configuration>".repeat(100_000)).contains("nested more than 32"));
    assert!(refusal(&site(&" ".repeat(16 << 20))).contains("16 MiB"));
    let optional = "<xi:include href='gone.xml'><xi:fallback/></xi:include>";
    assert!(refusal(&site(&optional.repeat(1001))).contains("more than 1000 includes"));
}

#[test]
fn a_file_added_by_name_must_exist() {
    let mut loader = Loader::default();
    loader.add_file("missing.xml");
    assert!(loader.resolve().unwrap_err().to_string().starts_with("cannot read missing.xml: No such file"));
}

#[test]
fn fuzz_site_files() {
    let sample = site(
        "<property><name>a</name><value>${b} &amp; <![CDATA[c]]></value><final>true</final></property>
         <!-- A comment --><property name='b' value='${env.UNSET:-d}'/>",
    );
    let dir = tempfile::tempdir().unwrap();
    fuzzer::fuzz(&[sample], |bytes| {
        fs::write(dir.path().join("core-site.xml"), bytes).unwrap();
        let mut loader = Loader::default();
        loader.add_dir(dir.path());
        loader.resolve().map(|conf| conf.iter().count())
    });
}
