package io.rdistcp;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;

/** What Java 8 lacks for reading a stream. */
final class Streams {
  private Streams() {}

  static byte[] readAll(InputStream input, int maxBytes) throws IOException {
    ByteArrayOutputStream content = new ByteArrayOutputStream(Math.min(input.available(), maxBytes));
    byte[] buffer = new byte[64 << 10];
    for (int count; (count = input.read(buffer)) >= 0; ) {
      if (count > maxBytes - content.size()) {
        throw new IOException("it is larger than " + (maxBytes >> 20) + " MiB");
      }
      content.write(buffer, 0, count);
    }
    return content.toByteArray();
  }
}
