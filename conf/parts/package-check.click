// Loads the package and makes one of its elements, for `nearslice doctor`.

require(package "nearslice");
Idle -> DecTTL -> Discard;
