       >>SOURCE FORMAT FREE
IDENTIFICATION DIVISION.
PROGRAM-ID. HOTELFOL.
*> Closes a guest's folio at check-out.
DATA DIVISION.
WORKING-STORAGE SECTION.
COPY STAYREC.
01 Night-No        PIC 9(3).
01 Week-Day        PIC 9.
   88 Peak-Night   VALUE 5 6.
01 Room-Total      PIC 9(6)V99.
01 City-Levy       PIC 9(3)V99.
01 Commission      PIC 9(6)V99.
01 Amount-Due      PIC S9(7)V99.
01 Amount-Printed  PIC Z,ZZZ,ZZ9.99.
PROCEDURE DIVISION.
Check-Out.
    ACCEPT GUEST-STAY
    PERFORM Post-Nights THRU Settle-Folio
    STOP RUN.

*> Charge each night, with a quarter more on Fridays and Saturdays.
Post-Nights.
    MOVE 0 TO Room-Total
    PERFORM VARYING Night-No FROM 1 BY 1 UNTIL Night-No > STAY-NIGHTS
        COMPUTE Week-Day = FUNCTION MOD(STAY-ARRIVAL-DAY + Night-No - 2, 7) + 1
        IF Peak-Night
            COMPUTE Room-Total ROUNDED = Room-Total + STAY-RATE * 1.25
        ELSE
            ADD STAY-RATE TO Room-Total
        END-IF
    END-PERFORM.

*> Outside suites, each adult after the second pays 30 a night.
Post-Extra-Beds.
    IF STAY-ADULTS > 2 AND NOT STAY-SUITE
        COMPUTE Room-Total = Room-Total + (STAY-ADULTS - 2) * STAY-NIGHTS * 30
    END-IF.

*> The levy is per adult per night, for the first ten nights only.
Post-City-Levy.
    IF STAY-NIGHTS > 10
        COMPUTE City-Levy = STAY-ADULTS * 27.50
    ELSE
        COMPUTE City-Levy = STAY-ADULTS * STAY-NIGHTS * 2.75
    END-IF.

Accrue-Commission.
    MOVE 0 TO Commission
    IF STAY-VIA-AGENT
        MULTIPLY Room-Total BY 0.12 GIVING Commission ROUNDED
        DISPLAY "Agent commission " Commission
    END-IF.

*> Set the deposit against the charges and show who owes whom.
Settle-Folio.
    COMPUTE Amount-Due = Room-Total + City-Levy + STAY-EXTRAS - STAY-DEPOSIT
    MOVE Amount-Due TO Amount-Printed
    IF Amount-Due < 0
        DISPLAY "Folio " STAY-FOLIO " refund " FUNCTION TRIM(Amount-Printed)
    ELSE
        DISPLAY "Folio " STAY-FOLIO " to pay " FUNCTION TRIM(Amount-Printed)
    END-IF.
