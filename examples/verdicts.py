"""Ask whether some models are linear, and look inside one answer."""

import linchk

for formula in ["b0 + b1*exp(x) + b2*sin(x)", "A sin(2x + φ)", "b0*X1^b1*X2^b2", "b1 + x^b2", "sin(b1*x) + exp(b2*x)"]:
    print(f"{formula:28} {linchk.analyze(formula).verdict}")

form = linchk.analyze("b0*X1^b1*X2^b2").linear_form
print(f"\n{form.response} is linear in {form.basis}, with coefficients {form.coefficients}")
