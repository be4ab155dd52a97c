package io.rdistcp;

import java.util.ArrayList;
import java.util.List;

/** The generic options and the rest. The native library divides them, since it knows our own flags. */
final class Arguments {
  private final List<String> confFiles = new ArrayList<>();
  private final List<String> definitions = new ArrayList<>();
  private final List<String> otherOptions = new ArrayList<>();
  private List<String> rest;
  private Failure failure;

  static Arguments split(List<String> args) {
    Arguments arguments = new Arguments();
    arguments.splitNatively(Utf8.encodeList(args));
    if (arguments.failure != null) {
      throw arguments.failure;
    }
    return arguments;
  }

  void addOption(String name, String value) {
    if (name.equals("conf")) {
      confFiles.add(value);
    } else if (name.equals("D")) {
      definitions.add(value);
    } else {
      otherOptions.add("-" + name);
      otherOptions.add(value);
    }
  }

  List<String> confFiles() {
    return confFiles;
  }

  /** The {@code key=value} of each -D. */
  List<String> definitions() {
    return definitions;
  }

  /** The remaining generic options, as arguments for Hadoop's parser. */
  List<String> otherOptions() {
    return otherOptions;
  }

  List<String> rest() {
    return rest;
  }

  /** Answers by calling the methods below. */
  private native void splitNatively(byte[] args);

  private void addOption(byte[] name, byte[] value) {
    addOption(Utf8.decode(name), Utf8.decode(value));
  }

  private void setRest(byte[] args) {
    rest = Utf8.decodeList(args);
  }

  private void refuse(int exitCode, byte[] problem) {
    failure = new Failure(exitCode, "Invalid arguments: " + Utf8.decode(problem), null);
  }
}
