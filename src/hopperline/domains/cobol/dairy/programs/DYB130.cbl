       IDENTIFICATION DIVISION.
       PROGRAM-ID. DYB130.
      * AVERAGE EACH MEMBER'S TESTS FOR THE MONTH.  WITH FOUR OR
      * MORE, THE WORST BACTERIA COUNT IS FORGIVEN.
       ENVIRONMENT DIVISION.
       INPUT-OUTPUT SECTION.
       FILE-CONTROL.
           SELECT LAB-FILE ASSIGN TO LABMONTH FILE STATUS LAB-FS.
           SELECT QLY-FILE ASSIGN TO QUALITY FILE STATUS QLY-FS.
       DATA DIVISION.
       FILE SECTION.
       FD  LAB-FILE.
       COPY DYLABR.
       FD  QLY-FILE.
       COPY DYQUAL.
       WORKING-STORAGE SECTION.
       01  LAB-FS                  PIC XX.
       01  QLY-FS                  PIC XX.
       01  WS-N                    PIC S9(4) COMP.
       01  WS-SUB                  PIC S9(4) COMP.
       01  WS-TESTS.
           05  WS-TEST             OCCURS 6.
               10  WT-SCC          PIC 9(4).
               10  WT-BACTO        PIC 9(4).
       01  WS-FAT-SUM              PIC 99V99.
       01  WS-PROT-SUM             PIC 99V99.
       01  WS-LOW-FPD              PIC 9(3).
       01  WS-SUM                  PIC S9(7) COMP-3.
       01  WS-PEAK                 PIC 9(4).
       COPY DYERRW.
       PROCEDURE DIVISION.
       A-CONTROL SECTION.
       A-010.
           OPEN INPUT LAB-FILE OUTPUT QLY-FILE.
           READ LAB-FILE.
           PERFORM B-MEMBER UNTIL LAB-FS NOT = '00'.
           CLOSE LAB-FILE QLY-FILE.
           STOP RUN.
       B-MEMBER SECTION.
       B-010.
           MOVE LAB-MEMBER TO QLY-MEMBER.
           MOVE ZERO TO WS-N WS-FAT-SUM WS-PROT-SUM.
           MOVE 999 TO WS-LOW-FPD.
           PERFORM C-GATHER UNTIL LAB-FS NOT = '00'
               OR LAB-MEMBER NOT = QLY-MEMBER.
       B-020.
           PERFORM D-SOLIDS.
           IF QLY-MEASURED
               PERFORM E-CELLS
               PERFORM F-BACTERIA.
           PERFORM G-WATER.
           PERFORM H-OUTPUT.
       C-GATHER SECTION.
       C-010.
           IF LAB-SPOILT OR WS-N = 6
               GO TO C-020.
           ADD 1 TO WS-N.
           MOVE LAB-SCC TO WT-SCC(WS-N).
           MOVE LAB-BACTO TO WT-BACTO(WS-N).
           ADD LAB-FAT TO WS-FAT-SUM.
           ADD LAB-PROT TO WS-PROT-SUM.
           IF LAB-FPD > 0 AND LAB-FPD < WS-LOW-FPD
               MOVE LAB-FPD TO WS-LOW-FPD.
       C-020.
           READ LAB-FILE.
           IF LAB-FS NOT = '00' AND LAB-FS NOT = '10'
               MOVE 'DY131F READ RESULTS' TO ERR-TEXT
               MOVE LAB-FS TO ERR-STATUS
               CALL 'DYS990' USING ERR-AREA.
      * WITH UNDER TWO TESTS THE STANDARD LITRE IS ASSUMED.
       D-SOLIDS SECTION.
       D-010.
           IF WS-N < 2
               MOVE 'A' TO QLY-BASIS
               MOVE 4.00 TO QLY-FAT
               MOVE 3.30 TO QLY-PROT
               MOVE ZERO TO QLY-SCC QLY-BACTO
           ELSE
               MOVE 'M' TO QLY-BASIS
               DIVIDE WS-FAT-SUM BY WS-N GIVING QLY-FAT ROUNDED
               DIVIDE WS-PROT-SUM BY WS-N GIVING QLY-PROT ROUNDED.
      * THE LATEST CELL COUNT IS GIVEN DOUBLE WEIGHT.
       E-CELLS SECTION.
       E-010.
           MOVE WT-SCC(WS-N) TO WS-SUM.
           PERFORM VARYING WS-SUB FROM 1 BY 1 UNTIL WS-SUB > WS-N
               ADD WT-SCC(WS-SUB) TO WS-SUM
           END-PERFORM.
           COMPUTE QLY-SCC ROUNDED = WS-SUM / (WS-N + 1).
       F-BACTERIA SECTION.
       F-010.
           MOVE ZERO TO WS-SUM WS-PEAK.
           PERFORM VARYING WS-SUB FROM 1 BY 1 UNTIL WS-SUB > WS-N
               ADD WT-BACTO(WS-SUB) TO WS-SUM
               IF WT-BACTO(WS-SUB) > WS-PEAK
                   MOVE WT-BACTO(WS-SUB) TO WS-PEAK
               END-IF
           END-PERFORM.
       F-020.
           IF WS-N > 3 AND WS-PEAK < 1000
               COMPUTE QLY-BACTO = (WS-SUM - WS-PEAK) / (WS-N - 1)
           ELSE
               COMPUTE QLY-BACTO = WS-SUM / WS-N.
       G-WATER SECTION.
       G-010.
           MOVE ZERO TO QLY-WATER-PCT.
           IF WS-LOW-FPD < 509
               COMPUTE QLY-WATER-PCT ROUNDED =
                   (515 - WS-LOW-FPD) * 100 / 515.
           IF QLY-WATER-PCT > 5
               DISPLAY 'DY132W ADDED WATER, MEMBER ' QLY-MEMBER.
       H-OUTPUT SECTION.
       H-010.
           MOVE WS-N TO QLY-TESTS.
           IF QLY-SCC > 400 AND WS-N > 2
               DISPLAY 'DY133W CELLS OVER LIMIT ' QLY-MEMBER.
           WRITE QLY-REC.
           IF QLY-FS NOT = '00'
               MOVE 'DY134F WRITE QUALITY' TO ERR-TEXT
               MOVE QLY-FS TO ERR-STATUS
               CALL 'DYS990' USING ERR-AREA.
