package io.rdistcp;

import java.net.URL;
import java.net.URLClassLoader;

/** Loads DistCp's package from its own jars, since its parent would find the drop-in's classes of those names. */
final class ApacheFirstLoader extends URLClassLoader {
  ApacheFirstLoader(URL[] jars, ClassLoader parent) {
    super(jars, parent);
  }

  @Override
  protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
    // The whole package: its classes use each other's package-private members, which needs one loader.
    if (!name.startsWith(ApacheDistCp.PACKAGE)) {
      return super.loadClass(name, resolve);
    }
    synchronized (getClassLoadingLock(name)) {
      Class<?> loaded = findLoadedClass(name);
      return loaded != null ? loaded : findClass(name);
    }
  }
}
