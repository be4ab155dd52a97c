package io.rdistcp;

import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.log4j.Level;
import org.apache.log4j.Logger;
import org.junit.Rule;
import org.junit.Test;

public class SettingsTest {
  @Rule public final Fixture folder = new Fixture();

  @Test
  public void onlyTheSitesAndTheCallersSettingsArePassedOn() throws IOException {
    Configuration callers = new Configuration();
    callers.set("mine", "1");
    List<String> pairs = Fixture.resolve(callers).pairs();
    assertEquals(Arrays.asList("site", "1"), values(pairs, "mapreduce.job.queuename", "mine"));
    assertFalse(pairs.contains("hadoop.tmp.dir"));
  }

  @Test
  public void anOldNameFromTheUserComesAfterTheSitesNewName() throws IOException {
    ResolvedSettings settings = Fixture.resolve(null, "D", "z=1", "D", "mapred.job.queue.name=mine");
    List<String> pairs = settings.pairs();
    List<String> last = pairs.subList(pairs.size() - 4, pairs.size());
    assertEquals(Arrays.asList("z", "1", "mapred.job.queue.name", "mine"), last);
    assertEquals("mine", settings.withDefaults().get("mapreduce.job.queuename"));
  }

  @Test
  public void definitionsBeatEverythingAndConfFilesYieldToFinal() throws IOException {
    String file = folder.write("c.xml", configuration(property("a", "file") + property("locked", "file")));
    List<String> pairs =
        Fixture.resolve(null, "D", "a=x=y", "D", "fs.defaultFS=file:/d", "fs", "file:/fs", "conf", file).pairs();
    assertEquals(Arrays.asList("x=y", "file:/d", "site"), values(pairs, "a", "fs.defaultFS", "locked"));
  }

  @Test
  public void variablesMayNameHadoopsDefaults() throws IOException {
    List<String> pairs = Fixture.resolve(null, "D", "a=${locked}", "D", "b=${a}/${io.file.buffer.size}").pairs();
    assertEquals(Arrays.asList("site", "site/4096"), values(pairs, "a", "b"));
  }

  @Test
  public void anUntidyConfFileGivesTheCleanResult() throws IOException {
    folder.write("a b/more.xml", configuration(property("b", "included")));
    String body = property("a", "😀") + "<xi:include href='more.xml'/>";
    String file = folder.write("a b/c.xml", "\ufeff\r\n\r\n<?xml version='1.0'?>\r\n" + configuration(body) + "\r\n");
    assertEquals(Arrays.asList("😀", "included"), values(Fixture.resolve(null, "conf", file).pairs(), "a", "b"));
  }

  @Test
  public void failuresAreOneLineWithApachesExitCode() throws IOException {
    String malformed = folder.write("bad.xml", "\n<?xml version='1.0'?>\n<configuration>\n<a></b>");
    assertFails(-999, "Cannot load /.*/bad.xml: .*\\[4,.*", "conf", malformed);
    assertFails(-1, "Invalid arguments: cannot read 'gone.xml' of -conf: .*", "conf", "gone.xml");
    assertFails(-1, ".* larger than 16 MiB", "conf", folder.write("big.xml", new String(new char[(16 << 20) + 1])));
    assertFails(-999, "Cannot apply the generic options: .*gone.jar.*", "libjars", "gone.jar");
    assertFails(-999, "Cannot expand a: its variables form a cycle, or are too many", "D", "a=${b}1", "D", "b=${a}2");
  }

  @Test
  public void theNativeDirectoryIsFoundBeforeParsing() {
    Settings settings = new Settings(null);
    assertEquals("", settings.nativeDirectory(Arrays.asList("a", "b")));
    assertEquals("/x", settings.nativeDirectory(Arrays.asList("--local", "-Drdistcp.native.dir=/x", "a", "b")));
    assertEquals("/y", settings.nativeDirectory(Arrays.asList("-D", "rdistcp.native.dir=/y", "a", "b")));
  }

  @Test
  public void jobsThatStartAtOnceLeaveHadoopsLoggerAsItWas() {
    Logger logger = Logger.getLogger(Configuration.class);
    logger.setLevel(Level.FATAL);
    ConfLogger.mute();
    ConfLogger.mute();
    ConfLogger.restore();
    assertEquals(Level.OFF, logger.getLevel());
    ConfLogger.restore();
    assertEquals(Level.FATAL, logger.getLevel());
    logger.setLevel(null);
  }

  private static void assertFails(int exitCode, String pattern, String... options) {
    Failure failure = assertThrows(Failure.class, () -> Fixture.resolve(null, options).pairs());
    assertTrue(failure.getMessage(), failure.getMessage().matches(pattern));
    assertEquals(exitCode, failure.exitCode);
  }

  private static List<String> values(List<String> pairs, String... keys) {
    return Arrays.asList(Arrays.stream(keys).map(key -> pairs.get(pairs.indexOf(key) + 1)).toArray(String[]::new));
  }

  private static String configuration(String body) {
    return "<configuration xmlns:xi='http://www.w3.org/2001/XInclude'>" + body + "</configuration>";
  }

  private static String property(String name, String value) {
    return "<property><name>" + name + "</name><value>" + value + "</value></property>";
  }
}
