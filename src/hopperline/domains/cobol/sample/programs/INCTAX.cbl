       IDENTIFICATION DIVISION.
       PROGRAM-ID. INCTAX.
      *----------------------------------------------------------------
      * YEAR END INCOME TAX ASSESSMENT.
      * EACH BAND HOLDS A THRESHOLD AND THE EXTRA RATE THAT APPLIES
      * ABOVE IT, SO THE MARGINAL RATES ARE 15, 28 AND 41 PERCENT.
      * A NEGATIVE BALANCE IS A REFUND.
      *----------------------------------------------------------------
       DATA DIVISION.
       WORKING-STORAGE SECTION.
       01  TX-BAND-DATA.
           05  FILLER          PIC X(8) VALUE '00000015'.
           05  FILLER          PIC X(8) VALUE '03600013'.
           05  FILLER          PIC X(8) VALUE '11500013'.
       01  TX-BANDS REDEFINES TX-BAND-DATA.
           05  TX-BAND OCCURS 3 TIMES.
               10  TX-FLOOR    PIC 9(6).
               10  TX-STEP     PIC V99.
       01  TX-N                PIC 9.
       01  TX-ALLOWANCE        PIC 9(5).
       01  TX-TAXABLE          PIC S9(7).

       LINKAGE SECTION.
       01  TAX-RETURN.
           05  TR-TAXPAYER     PIC X(9).
           05  TR-YEAR         PIC 9(4).
           05  TR-INCOME       PIC 9(7).
           05  TR-DEPENDANTS   PIC 9.
           05  TR-AGE          PIC 9(3).
               88  TR-SENIOR   VALUE 67 THRU 120.
           05  TR-WITHHELD     PIC 9(6)V99.
       01  TAX-ASSESSMENT.
           05  TA-LIABILITY    PIC 9(7)V99.
           05  TA-BALANCE      PIC S9(7)V99.

       PROCEDURE DIVISION USING TAX-RETURN TAX-ASSESSMENT.
       10-ASSESS.
           INITIALIZE TAX-ASSESSMENT
           PERFORM 20-ALLOWANCES THRU 40-BALANCE
           GOBACK.
       20-ALLOWANCES.
           COMPUTE TX-ALLOWANCE = 9500 + TR-DEPENDANTS * 1800
           IF TR-SENIOR ADD 2400 TO TX-ALLOWANCE END-IF
           SUBTRACT TX-ALLOWANCE FROM TR-INCOME GIVING TX-TAXABLE.
      * CHARGE EACH RATE STEP ON THE INCOME ABOVE ITS THRESHOLD.
       30-APPLY-BANDS.
           PERFORM VARYING TX-N FROM 1 BY 1 UNTIL TX-N > 3
               IF TX-TAXABLE > TX-FLOOR (TX-N)
                   COMPUTE TA-LIABILITY ROUNDED = TA-LIABILITY +
                       (TX-TAXABLE - TX-FLOOR (TX-N)) * TX-STEP (TX-N)
               END-IF
           END-PERFORM.
       40-BALANCE.
           COMPUTE TA-BALANCE = TA-LIABILITY - TR-WITHHELD
           IF FUNCTION ABS (TA-BALANCE) < 5
               MOVE ZERO TO TA-BALANCE.
