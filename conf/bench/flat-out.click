// Sends all that Source makes to port 0.

Source -> tx :: ToDPDKDevice(0);
