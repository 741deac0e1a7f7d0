import "./stream.js";
import "./composer.js";
import "./cards.js";
import "./panels.js";
