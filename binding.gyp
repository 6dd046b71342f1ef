{
  "targets": [
    {
      "target_name": "tensorglass",
      "sources": ["<!@(ls native/*/*.cc)"],
      "include_dirs": ["native", "<!(node -p \"require('node-addon-api').include_dir\")"],
      "defines": [
        "NAPI_VERSION=8",
        "NAPI_CPP_EXCEPTIONS",
        "NODE_ADDON_API_CPP_EXCEPTIONS_ALL",
        "NODE_API_SWALLOW_UNTHROWABLE_EXCEPTIONS"
      ],
      "cflags_cc!": ["-fno-exceptions", "-std=gnu++20"],
      "cflags_cc": ["-std=gnu++17", "-fexceptions", "-fvisibility=hidden", "-flto", "-Wall", "-Wextra"],
      # Threads may outlive the worker that loaded the addon, so it must stay mapped.
      "ldflags": ["-Wl,-z,nodelete", "-flto", "-O3"],
      "libraries": ["-ldl"]
    }
  ]
}
