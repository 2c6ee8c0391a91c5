// Sends all that port 0 receives through Chain, and out again.

rx :: FromDPDKDevice(0) -> chain :: Chain -> tx :: ToDPDKDevice(0);
