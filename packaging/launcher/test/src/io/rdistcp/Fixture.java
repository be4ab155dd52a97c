package io.rdistcp;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import org.apache.hadoop.conf.Configuration;
import org.junit.rules.TemporaryFolder;

/** A temporary folder, and the steps that the tests share. */
final class Fixture extends TemporaryFolder {
  /** {@code options} are the names of generic options alternating with their values. */
  static ResolvedSettings resolve(Configuration callers, String... options) throws IOException {
    Arguments arguments = new Arguments();
    for (int name = 0; name < options.length; name += 2) {
      arguments.addOption(options[name], options[name + 1]);
    }
    Settings settings = new Settings(callers);
    settings.apply(arguments);
    return settings.resolve();
  }

  File file(String name) {
    return new File(getRoot(), name);
  }

  /** Returns the file's path. */
  String write(String name, String content) throws IOException {
    Files.createDirectories(file(name).getParentFile().toPath());
    return Files.write(file(name).toPath(), Utf8.encode(content)).toString();
  }
}
