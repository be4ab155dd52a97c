package org.apache.hadoop.tools;

import io.rdistcp.Arguments;
import io.rdistcp.Failure;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.apache.hadoop.fs.Path;

/** Turns a command line into options. The native library parses it, and rdistcp's own flags are kept for the job. */
public class OptionsParser {
  public static DistCpOptions parse(String[] args) throws IllegalArgumentException {
    Arguments parsed = check(Arrays.asList(args));
    List<Path> sources = new ArrayList<>();
    for (String path : parsed.rest()) {
      sources.add(new Path(path));
    }
    DistCpOptions options = new DistCpOptions(sources.remove(sources.size() - 1));
    options.sourcePaths = sources.isEmpty() ? null : sources;
    for (List<String> flag : parsed.options()) {
      List<String> values = flag.subList(1, flag.size());
      DistCpOptionSwitch known = DistCpOptionSwitch.bySpelling(flag.get(0));
      if (known != null) {
        options.set(known, values);
      } else if (values.isEmpty()) {
        options.ownFlags.add(flag.get(0));
      } else {
        values.forEach(value -> options.ownFlags.add(flag.get(0) + "=" + value));
      }
    }
    return options.withImplications();
  }

  public static void usage() {
    System.out.println("usage: distcp OPTIONS [source_path...] <target_path>");
    System.out.println("For flags and examples, run with --help");
  }

  static Arguments check(List<String> args) {
    try {
      return Arguments.parse(args);
    } catch (Failure e) {
      throw e.exitCode == Failure.UNKNOWN_ERROR ? e : new IllegalArgumentException(e.getMessage());
    }
  }
}
