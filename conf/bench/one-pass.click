// Stops the router when its source has ended and the last packets have left.

DriverManager(pause, wait 20ms, stop);
