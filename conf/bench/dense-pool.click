// Gives the device rx a pool laid out as on huge pages. Without huge pages FastClick gives each
// mbuf a page of its own, and so puts all headers in the same few cache sets.

CacheDirector(rx, PLACEMENT stock);
