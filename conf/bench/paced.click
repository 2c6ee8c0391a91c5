// Counts what Source makes, and sends it through Log to port 0.

Source -> seen :: AverageCounter -> Log -> ToDPDKDevice(0, BURST 1);
