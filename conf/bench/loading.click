// Loads TRACE, and stops at once.

gen :: LoadGen($TRACE, ACTIVE false) -> Discard;
DriverManager(stop);
