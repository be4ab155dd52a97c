package io.rdistcp;

import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import org.junit.After;
import org.junit.Before;
import org.junit.Rule;
import org.junit.Test;

public class ApacheDistCpTest {
  @Rule public final Fixture folder = new Fixture();

  @Before
  public void writeSources() throws IOException {
    folder.write("a/kept.txt", "one");
    folder.write("a/dropped.log", "two");
    folder.write("b/kept.txt", "three");
  }

  @After
  public void restoreClassLoader() {
    Thread.currentThread().setContextClassLoader(getClass().getClassLoader());
  }

  @Test
  public void aUsersListingExtendsApachesAndLeavesOneFile() throws IOException {
    File output = new File(folder.newFolder("out"), "listing");
    apache("libjars", System.getProperty("test.libjar"), "D", "distcp.copy.listing.class=NoLogs")
        .buildListing(update("a"), output);
    String listing = Utf8.decode(Files.readAllBytes(output.toPath()));
    assertTrue(listing.startsWith("SEQ") && listing.contains("a/kept.txt"));
    assertFalse(listing.contains("dropped.log"));
    assertArrayEquals(new String[] {"listing"}, output.getParentFile().list());
  }

  @Test
  public void listingErrorsStartWithTheExceptionsName() {
    assertListingFails("DuplicateFileException: ", update("a", "b"));
    assertListingFails("InvalidInputException: ", update("gone"));
    assertListingFails("rdistcp.apache.distcp.jar is gone.jar", update("a"), "D", "rdistcp.apache.distcp.jar=gone.jar");
  }

  @Test
  public void theFallbackCopiesAndReturnsApachesExitCode() throws IOException {
    assertEquals(0, apache("D", "mapreduce.client.progressmonitor.pollinterval=20").run(update("a")));
    assertEquals("one", Utf8.decode(Files.readAllBytes(folder.file("target/kept.txt").toPath())));
    assertEquals(-2, apache().run(update("a", "b")));
  }

  @Test
  public void aSchemeIsKnownOnlyIfItsClassIsInstalled() throws IOException {
    ApacheDistCp apache = apache("D", "fs.absent.impl=no.such.FileSystem");
    assertTrue(apache.knowsScheme("har"));
    assertFalse(apache.knowsScheme("absent"));
    assertFalse(apache.knowsScheme("nosuch"));
  }

  private void assertListingFails(String start, List<String> args, String... options) {
    Failure failure = assertThrows(Failure.class, () -> apache(options).buildListing(args, folder.file("listing")));
    assertTrue(failure.getMessage(), failure.getMessage().startsWith(start));
  }

  private ApacheDistCp apache(String... options) throws IOException {
    List<String> all = new ArrayList<>(Arrays.asList(options));
    Collections.addAll(all, "D", "hadoop.tmp.dir=" + folder.file("tmp"));
    Collections.addAll(all, "D", "mapreduce.jobtracker.staging.root.dir=" + folder.file("staging"));
    return new ApacheDistCp(Fixture.resolve(null, all.toArray(new String[0])));
  }

  private List<String> update(String... sources) {
    List<String> args = new ArrayList<>(Collections.singleton("-update"));
    for (String source : sources) {
      args.add(folder.file(source).toURI().toString());
    }
    args.add(folder.file("target").toURI().toString());
    return args;
  }
}
