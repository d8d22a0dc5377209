       >>SOURCE FORMAT FREE
IDENTIFICATION DIVISION.
PROGRAM-ID. LOYALTY.
*> Credits a completed stay to a frequent guest account.
*> Points are earned at the tier held on arrival, so an upgrade first
*> pays off on the next stay. Tiers are only lowered at year end.

DATA DIVISION.
WORKING-STORAGE SECTION.
01 Scheme-Terms.
   05 Points-Per-Unit  PIC 99   VALUE 10.
   05 Suite-Bonus      PIC 9(3) VALUE 500.
   05 Silver-Nights    PIC 99   VALUE 15.
   05 Gold-Nights      PIC 99   VALUE 40.
*> Before the tier bonus of 25 percent a level.
01 Stay-Points         PIC 9(8) COMP-3.

LINKAGE SECTION.
COPY STAYREC.
01 Member-Account.
   05 Member-Number    PIC 9(9).
   05 Member-Since     PIC 9(4).
   05 Member-Tier      PIC 9.
      88 Tier-Basic    VALUE 0.
      88 Tier-Silver   VALUE 1.
      88 Tier-Gold     VALUE 2.
   05 Nights-This-Year PIC 9(3).
   05 Points-Balance   PIC 9(7) COMP-3.
   05 Last-Folio       PIC 9(7).
   05 Account-State    PIC X.
      88 Account-Open  VALUE "O".
      88 Needs-Review  VALUE "R".

*> The same folio is never credited twice in a row.
PROCEDURE DIVISION USING GUEST-STAY Member-Account.
Credit-Stay.
    IF Account-Open AND STAY-FOLIO NOT = Last-Folio
        PERFORM Earn-Points THRU Review-Tier
    END-IF
    GOBACK.
*> Extras always earn points; the room earns only when booked direct.
Earn-Points.
    COMPUTE Stay-Points = STAY-EXTRAS * Points-Per-Unit
    IF STAY-DIRECT
        COMPUTE Stay-Points = Stay-Points + STAY-RATE * STAY-NIGHTS * Points-Per-Unit
    END-IF
    IF STAY-SUITE ADD Suite-Bonus TO Stay-Points END-IF.
Bank-Points.
    MOVE STAY-FOLIO TO Last-Folio
    COMPUTE Points-Balance = Points-Balance + Stay-Points * (1 + Member-Tier / 4)
        ON SIZE ERROR SET Needs-Review TO TRUE.
Review-Tier.
    ADD STAY-NIGHTS TO Nights-This-Year
    IF Tier-Basic AND Nights-This-Year >= Silver-Nights SET Tier-Silver TO TRUE END-IF
    IF Nights-This-Year >= Gold-Nights SET Tier-Gold TO TRUE END-IF.
