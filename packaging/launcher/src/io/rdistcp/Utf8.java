package io.rdistcp;

import java.io.ByteArrayOutputStream;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;

/** Text as it crosses JNI, whose own strings are not true UTF-8. In a list, each item follows its 32-bit length. */
final class Utf8 {
  private Utf8() {}

  static byte[] encode(String text) {
    return text.getBytes(StandardCharsets.UTF_8);
  }

  static String decode(byte[] bytes) {
    return new String(bytes, StandardCharsets.UTF_8);
  }

  static byte[] encodeList(List<String> texts) {
    ByteArrayOutputStream list = new ByteArrayOutputStream();
    for (String text : texts) {
      byte[] bytes = encode(text);
      list.write(ByteBuffer.allocate(Integer.BYTES).putInt(bytes.length).array(), 0, Integer.BYTES);
      list.write(bytes, 0, bytes.length);
    }
    return list.toByteArray();
  }

  static List<String> decodeList(byte[] list) {
    List<String> texts = new ArrayList<>();
    for (ByteBuffer buffer = ByteBuffer.wrap(list); buffer.hasRemaining(); ) {
      byte[] bytes = new byte[buffer.getInt()];
      buffer.get(bytes);
      texts.add(decode(bytes));
    }
    return texts;
  }
}
