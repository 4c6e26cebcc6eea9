package io.tezoperator.storage;

import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** Paths with a value each. A look-up costs as much as the path is deep, however many there are. */
final class PathIndex<T> {
  private final TreeMap<String, T> values = new TreeMap<>();

  void put(String store, java.nio.file.Path path, T value) {
    values.putIfAbsent(key(store, path), value);
  }

  /** The value of this path or of a folder above it, or null. */
  T above(String store, java.nio.file.Path path) {
    for (java.nio.file.Path folder = path; folder != null; folder = folder.getParent()) {
      T value = values.get(key(store, folder));
      if (value != null) {
        return value;
      }
    }
    return null;
  }

  /** The value of a path that holds the location or lies in it, by either of its names, or null. */
  T overlapping(Location at) {
    for (java.nio.file.Path path : List.of(at.entry(), at.target())) {
      String key = key(at.store(), path);
      Map.Entry<String, T> next = values.ceilingEntry(key);
      T value = next != null && next.getKey().startsWith(key) ? next.getValue() : above(at.store(), path);
      if (value != null) {
        return value;
      }
    }
    return null;
  }

  /** With the final slash, all that lies in a folder sorts directly after it. */
  private static String key(String store, java.nio.file.Path path) {
    return store + " " + (path.getParent() == null ? "" : path) + "/";
  }
}
