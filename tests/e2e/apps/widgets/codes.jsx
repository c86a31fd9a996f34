// Widgets for a one-time code. ?widget= chooses one, and Save sends what it holds.
import {OTPInput} from "input-otp";
import {useState} from "react";
import {createRoot} from "react-dom/client";
import OtpInput from "react-otp-input";

const BOX = {width: 40, height: 40, border: "1px solid", textAlign: "center"};
const WIDGETS = {
    // One transparent field, over six boxes that draw its digits.
    "input-otp": (props) => (
        <OTPInput
            {...props}
            maxLength={6}
            render={({slots}) => (
                <div style={{display: "flex"}}>
                    {slots.map((slot, index) => (
                        <div key={index} style={BOX}>
                            {slot.char !== null && <div>{slot.char}</div>}
                        </div>
                    ))}
                </div>
            )}
        />
    ),
    // Six fields.
    "react-otp-input": (props) => (
        <OtpInput {...props} numInputs={6} renderInput={(box) => <input {...box} style={BOX} />} />
    ),
};
const Widget = WIDGETS[new URLSearchParams(location.search).get("widget")];

function Form() {
    const [code, setCode] = useState("");
    return (
        <>
            <Widget value={code} onChange={setCode} />
            <button id="save" onClick={() => fetch("/codes", {method: "POST", body: code})}>
                Save
            </button>
        </>
    );
}

createRoot(document.getElementById("editor")).render(<Form />);
