package io.rdistcp;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.net.URL;
import java.net.URLConnection;
import java.net.URLStreamHandler;
import java.nio.charset.StandardCharsets;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;

/** Has Hadoop parse configuration files, with one-line errors. */
final class ConfFiles {
  private static final int MAX_BYTES = 16 << 20;

  private ConfFiles() {}

  /** Reads the file of a -conf. Unlike a stream, a URL keeps the name that errors and relative includes need. */
  static URL open(String name) throws IOException {
    File file;
    byte[] content;
    try {
      file = new File(new Path(name).toUri().getPath()).getAbsoluteFile();
      try (InputStream input = new FileInputStream(file)) {
        content = declarationFirst(readAll(input));
      }
    } catch (IOException | IllegalArgumentException e) {
      String withoutLogin = name.replaceFirst("://[^/:@]+:[^@]*@", "://");
      String problem = "Invalid arguments: cannot read '" + withoutLogin + "' of -conf: " + e.getMessage();
      throw new Failure(Failure.INVALID_ARGUMENT, problem, e);
    }
    return new URL(null, file.toURI().toString(), new FixedContent(file, content));
  }

  private static byte[] readAll(InputStream input) throws IOException {
    ByteArrayOutputStream content = new ByteArrayOutputStream();
    byte[] buffer = new byte[64 << 10];
    for (int count; (count = input.read(buffer)) >= 0; ) {
      if (count > MAX_BYTES - content.size()) {
        throw new IOException("it is larger than " + (MAX_BYTES >> 20) + " MiB");
      }
      content.write(buffer, 0, count);
    }
    return content.toByteArray();
  }

  static void add(Configuration conf, URL file) {
    parse(conf, file);
  }

  static void load(Configuration conf) {
    parse(conf, null);
  }

  private static void parse(Configuration conf, URL addition) {
    // Hadoop logs a stack trace before it throws.
    ConfLogger.mute();
    try {
      if (addition != null) {
        conf.addResource(addition);
      }
      // Hadoop parses at the first read.
      conf.size();
    } catch (RuntimeException e) {
      throw Failure.during("Cannot load " + (addition == null ? "the site configuration" : addition), e);
    } finally {
      ConfLogger.restore();
    }
  }

  /** XML allows no blank lines before its declaration. Moving them behind it keeps the line numbers. */
  private static byte[] declarationFirst(byte[] xml) {
    String oneCharPerByte = new String(xml, StandardCharsets.ISO_8859_1);
    return oneCharPerByte
        .replaceFirst("\\A(?:\\xEF\\xBB\\xBF)?(\\s++)(<\\?xml\\s[^>]*+>)", "$2$1")
        .getBytes(StandardCharsets.ISO_8859_1);
  }

  private static final class FixedContent extends URLStreamHandler {
    private final File file;
    private final byte[] content;

    FixedContent(File file, byte[] content) {
      this.file = file;
      this.content = content;
    }

    /** Hadoop 2.10 finds relative includes only beside a name that is a plain path. */
    @Override
    protected String toExternalForm(URL url) {
      return file.getPath();
    }

    @Override
    protected URLConnection openConnection(URL url) {
      return new URLConnection(url) {
        @Override
        public void connect() {}

        @Override
        public InputStream getInputStream() {
          return new ByteArrayInputStream(content);
        }
      };
    }
  }
}
