package io.rdistcp;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Collectors;

/** A command line, split into options and the rest. The native library does that, since it knows our own flags. */
public final class Arguments {
  private final List<List<String>> options = new ArrayList<>();
  private List<String> rest;
  private Failure failure;

  /** Splits off Hadoop's generic options. */
  static Arguments split(List<String> args) {
    Arguments arguments = new Arguments();
    arguments.splitNatively(Utf8.encodeList(args));
    return arguments.unlessRefused("Invalid arguments: ");
  }

  /** Splits DistCp's flags from its paths. */
  public static Arguments parse(List<String> args) {
    NativeFiles.loadLibrary(() -> new Settings(null).nativeDirectory(args));
    Arguments arguments = new Arguments();
    arguments.parseNatively(Utf8.encodeList(args));
    return arguments.unlessRefused("");
  }

  private Arguments unlessRefused(String heading) {
    if (failure != null) {
      throw new Failure(failure.exitCode, heading + failure.getMessage(), null);
    }
    return this;
  }

  void addOption(String name, String value) {
    options.add(Arrays.asList(name, value));
  }

  /** Each option is its name, followed by its values. */
  public List<List<String>> options() {
    return options;
  }

  List<String> confFiles() {
    return valuesOf("conf");
  }

  /** The {@code key=value} of each -D. */
  List<String> definitions() {
    return valuesOf("D");
  }

  private List<String> valuesOf(String name) {
    return options.stream().filter(it -> it.get(0).equals(name)).map(it -> it.get(1)).collect(Collectors.toList());
  }

  /** The remaining generic options, as arguments for Hadoop's parser. */
  List<String> otherOptions() {
    List<String> args = new ArrayList<>();
    for (List<String> option : options) {
      if (!option.get(0).equals("conf") && !option.get(0).equals("D")) {
        args.add("-" + option.get(0));
        args.add(option.get(1));
      }
    }
    return args;
  }

  public List<String> rest() {
    return rest;
  }

  /** Like {@link #parseNatively}, it hands over its result by calling the methods below. */
  private native void splitNatively(byte[] args);

  private native void parseNatively(byte[] args);

  private void addOption(byte[] words) {
    options.add(Utf8.decodeList(words));
  }

  private void setRest(byte[] args) {
    rest = Utf8.decodeList(args);
  }

  private void refuse(int exitCode, byte[] problem) {
    failure = new Failure(exitCode, Utf8.decode(problem), null);
  }
}
